"""Every setting, with its type, default and meaning. docs/settings.md is made from this file."""

from typing import Annotated, Any, Literal, NamedTuple, Self, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, StringConstraints, ValidationInfo, field_validator

from inside_ray.config.presets import full_name
from inside_ray.config.text import as_arguments, as_list, as_names

CONFIG_VERSION = 1
NO_MODEL = "none"
MOST_SAMPLES = 1000
NLI_MODEL = "MoritzLaurer/DeBERTa-v3-large-mnli-fever-anli-ling-wanli"
DEFAULT_DETECTORS = (
    *("doubt", "eigenscore", "perplexity", "energy", "ln_entropy", "lexical_similarity", "sequence_nll"),
    *("answer_length", "distinct_answers"),
)
DEFAULT_SENTENCE_DETECTORS = (
    *("support", "disagreement", "surprise", "token_entropy"),
    *("sentence_length", "position"),
)
_NAMES = BeforeValidator(as_names)
Texts = Annotated[tuple[str, ...], BeforeValidator(as_list)]
Names = Annotated[tuple[str, ...], _NAMES]
Mode = Literal["plain", "tags", "explain"]
Omitted = Literal["temperature", "top_p", "stop", "seed", "n"]
Route = Literal["tag", "check", "chat"]
Integers = Annotated[tuple[int, ...], BeforeValidator(as_list)]


class Draw(NamedTuple):
    """A sample of each data set."""

    rows: int
    seed: int


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)

    @field_validator("*", mode="before")
    @classmethod
    def _choices_ignore_case(cls, value: Any, info: ValidationInfo) -> Any:
        choices = get_args(cls.model_fields[str(info.field_name)].annotation)
        return value.lower() if isinstance(value, str) and value.lower() in choices else value

    def replace(self, **values: Any) -> Self:
        """A copy with other values, as `dataclasses.replace` makes. What was unset stays so."""
        chosen = {name: getattr(self, name) for name in self.model_fields_set}
        return type(self).model_validate(chosen | values)


class Columns(Section):
    id: str | None = None
    """Column with your label for a row."""
    question: str | None = None
    """Column with the question."""
    references: str | None = None
    """Column with the right answer, or a list of them."""
    answer: str | None = None
    """For `score`: column with the answer to check."""
    correct: str | None = None
    """For `score`: column that says whether that answer is right."""
    samples: str | None = None
    """For `score`: column with a list of other answers to the same question."""
    sentences: str | None = None
    """For `score`: column with a list of the answer's sentences."""
    sentence_labels: str | None = None
    """For `score`: column with a list that says of each sentence whether it is made up."""
    context: str | None = None
    """Column with a passage that the question is about."""
    dialogue: str | None = None
    """Column with the dialogue or other source text."""
    summary: str | None = None
    """Column with the text written from the source."""
    reference_summary: str | None = None
    """Column with a gold summary."""
    faithful: str | None = None
    """Column that is true where the whole text is faithful."""
    hallucinated: str | None = None
    """Column that is true where something in the text is made up."""


class Data(Section):
    sources: Texts = ()
    """Data set names, files, folders or globs (`--data`)."""
    columns: Columns = Columns()
    encoding: str = "utf-8-sig"
    """Encoding of text files that have no byte-order mark, such as `cp1252`."""
    header_line: int | None = Field(default=None, ge=1)
    """The line or row of a table's only header. Unset: the first that is no title."""
    sheet: str | None = None
    """Name of the sheet to read in an `.xlsx` file. Unset: the first that is shown and filled."""
    quotes: bool | None = None
    """Whether `"` encloses CSV and TSV cells. Unset: yes, but swallowing TSV rows is an error."""
    lists: bool | None = None
    """Whether a cell in square brackets is a list. Unset: if it holds quoted texts or objects."""
    split: Literal["train", "validation", "test"] | None = None
    """Keep only this part of summary data."""
    exclude: Texts = ()
    """Leave out the dialogues that these sources have, such as a tagger's training data."""


class Model(Section):
    name: Annotated[str, BeforeValidator(full_name)] = "HuggingFaceTB/SmolLM2-360M-Instruct"
    """A model or peft adapter: hub name, folder, preset (`llama-7b`) or `none` (`--model`)."""
    reader: Annotated[str | None, BeforeValidator(full_name)] = None
    """A local model that reads an endpoint's answers. The keys below are then its own."""
    revision: str | None = None
    """Hub branch, tag or commit."""
    dtype: Literal["auto", "float32", "bfloat16", "float16"] = "auto"
    """`auto` is float32 on a CPU, and 16 bits on a GPU."""
    device: Literal["auto", "cpu", "cuda"] = "auto"
    """`auto` takes a GPU where the cluster has one."""
    quantization: Literal["none", "int8", "nf4"] = "none"
    """Load the weights in 8 or 4 bits, through bitsandbytes."""
    gpus: int | None = Field(default=None, ge=1, le=16)
    """GPUs of one node that each replica is split across. Unset: the fewest that hold it."""
    shards: int | None = Field(default=None, ge=1, le=16)
    """Actors that share each layer of a replica. Unset: one a GPU, if the model allows it."""
    gpu_gb: float | None = Field(default=None, gt=0)
    """The most weights on each GPU; the rest are offloaded to main memory."""
    cpu_gb: float | None = Field(default=None, gt=0)
    """The most weights in main memory; the rest are read from disk in each pass."""
    trust_remote_code: bool = False
    """Run Python code that comes with the model."""

    @property
    def shard_count(self) -> int:
        return self.shards or 1

    @property
    def gpu_setting(self) -> str | None:
        """The setting by which the user asked for GPUs, if they did."""
        asked = {"device": self.device == "cuda", "gpus": self.gpus, "gpu_gb": self.gpu_gb}
        key = next((key for key, value in asked.items() if value and self.device != "cpu"), None)
        return key and f"model.{key}={getattr(self, key)}"

    def beside(self, name: str) -> "Model":
        """A small second model, which runs in float32 wherever this one may run."""
        return Model(name=name, dtype="float32", device=self.device, trust_remote_code=self.trust_remote_code)


class WorkedExample(Section):
    question: str
    answer: str
    context: str | None = None


class Prompt(Section):
    kind: Literal["auto", "short", "choice", "worked"] = "auto"
    """The kind of every question: short answer, multiple choice or worked. `auto` goes by each row."""
    style: Literal["auto", "completion", "chat"] = "auto"
    """`auto` is completion for the standard sets, and chat for your own files on a chat model."""
    template: str | None = None
    """Replaces the prompt, or the user's turn. Takes `{question}`, `{context}`, `{history}`."""
    system: str | None = None
    """System prompt; in completion style, the first line."""
    examples: Annotated[tuple[WorkedExample, ...], BeforeValidator(as_list)] | None = None
    """Worked examples, each with a `question`, an `answer` and perhaps a `context`."""
    stop: Texts = ("\n",)
    """Strings that end an answer. With `sentences` or worked answers, only if you set them."""
    template_arguments: Annotated[dict[str, bool | int | str], BeforeValidator(as_arguments)] = {}
    """For the chat template, such as `{enable_thinking: true}`; thinking is otherwise off."""
    summary_template: str | None = None
    """Replaces the request for a summary, in whichever mode. Takes `{dialogue}`."""

    def __hash__(self) -> int:
        """As every section can be hashed, though this one holds a mapping."""
        return hash(self.model_dump_json())


class Summarize(Section):
    mode: Mode = "plain"
    """A summary alone, with a tag on each word, or with tags and an explanation (`--mode`)."""
    beams: int = Field(default=4, ge=1, le=64)
    """Beams of an encoder-decoder model. A causal model decodes greedily."""
    candidates: int = Field(default=1, ge=1, le=64)
    """Write this many, and keep the least risky that leaves out no more than the first."""
    chooser: str | None = None
    """The tagger that chooses. Unset: `--tagger`, and no share of flagged summaries is given."""


class Sampling(Section):
    k: int = Field(default=10, ge=1, le=MOST_SAMPLES)
    """Samples a question, beside the greedy answer. Unless it is set, all given samples count."""
    stop_early: bool = False
    """Draw fewer than `k` for a question once more would hardly change its `doubt`."""
    temperature: float = Field(default=0.5, gt=0)
    """Temperature of the samples."""
    top_k: int = Field(default=5, ge=0)
    """Sample among this many likeliest tokens; 0 for all."""
    top_p: float = Field(default=0.99, gt=0, le=1)
    """Sample among the likeliest tokens that hold this much probability."""
    max_new_tokens: int | None = Field(default=None, ge=1, le=32768)
    """Longest answer. Unset: 256; worked 512; standard sets 24 (TruthfulQA 48); summaries 96, 192 or 256."""
    max_thought_tokens: int = Field(default=2048, ge=1, le=32768)
    """Longest thought before a reasoning model's answer. A row with a longer one is unscored."""
    engine: Annotated[str, StringConstraints(to_lower=True)] = "auto"
    """The back end: `tree`, `plain` or a plug-in's. `auto` uses the tree wherever it is exact."""
    cache_gb: float | None = Field(default=None, gt=0)
    """A worker's key-value cache, unless a question needs more. Unset: 2; on GPUs, what is left."""


class Embedding(Section):
    layer: int | None = Field(default=None, ge=0)
    """Index into transformers' `hidden_states`. Unset: the middle layer."""
    pooling: Literal["last", "mean"] = "last"
    """The state at the answer's last token, or the mean over its tokens."""
    store: Integers = ()
    """More layers to store, for `eval --from`."""


class EigenScore(Section):
    alpha: float = Field(default=0.001, gt=0)
    """Added to each eigenvalue."""
    form: Literal["paper", "authors"] = "paper"
    """`authors` follows the authors' code: covariance over d - 1, and base-10 logarithms."""


class Clipping(Section):
    source: Literal["off", "bank", "precomputed", "current"] = "off"
    """Where the bounds come from."""
    bank: Literal["frozen", "rolling"] = "frozen"
    """Fix the bank after a calibration pass, or keep filling it (not repeatable)."""
    size: int = Field(default=3000, ge=1, le=1_000_000)
    """Token activations that the bank holds."""
    percentile: float = Field(default=0.2, ge=0, lt=50)
    """Features are clamped between this percentile and 100 minus it."""
    block: int | None = None
    """Clip this decoder block's output (-2 is the second-last). Unset: the input of the LM head."""
    path: str | None = None
    """For `precomputed`: the `thresholds.safetensors` of an earlier run."""
    calibration_rows: int = Field(default=128, ge=1)
    """Questions, drawn by the seed, that fill a frozen bank."""

    @property
    def rolling(self) -> bool:
        return (self.source, self.bank) == ("bank", "rolling")


class Scoring(Section):
    rouge_threshold: float = Field(default=0.5, ge=0, le=1)
    """Under `rouge_l`, an answer is right above this F score."""
    similarity_threshold: float = Field(default=0.9, ge=-1, le=1)
    """Under `similarity`, an answer is right above this cosine."""
    similarity_model: str = "sentence-transformers/all-MiniLM-L6-v2"
    """Mean-pooled encoder for `similarity`, `sar` and `cocoa`. INSIDE's is `nli-roberta-large`."""
    bertscore_model: str = "FacebookAI/roberta-base"
    """Encoder for `selfcheckgpt`."""
    bertscore_layer: int = Field(default=10, ge=0)
    """The layer of that encoder whose states are matched."""
    nli_model: str = "cross-encoder/nli-deberta-v3-small"
    """NLI model for the detectors on meaning."""
    judge_model: str = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli"
    """Behind the rule `judge`: an NLI model, or a language model, causal or encoder-decoder."""
    probe: str | None = None
    """The folder of `train probe`, for the detectors `probe` and `combination`."""
    resamples: int = Field(default=1000, ge=20, le=100_000)
    """Bootstrap resamples behind each interval."""


class Tagging(Section):
    name: str = "grounded"
    """A built-in tagger, a plug-in's, a folder or a hub model (`--tagger`)."""
    prompt: str = "9"
    """For `prompted`: a rung of the ladder (1, 2, 3, 6, 8, 9), or your own template file."""
    use_reference: bool = False
    """Show a trained tagger the gold summary too."""
    threshold: float | None = Field(default=None, ge=0, le=1)
    """Mark words, or flag sentences, from this probability on. Unset: the tagger's own."""


class Api(Section):
    base_url: str | None = None
    """An OpenAI-compatible endpoint; `model.name` names the model there."""
    key_variable: str | None = None
    """The environment variable with the key. Unset: `OPENAI_API_KEY`, for OpenAI alone."""
    timeout: float = Field(default=120, gt=0)
    """Seconds to wait for a reply."""
    retries: int = Field(default=3, ge=0)
    """Further tries after a time-out, a rate limit or a server error."""
    concurrency: int = Field(default=4, ge=1, le=1024)
    """Requests in flight, for each worker."""
    logprobs: bool = True
    """Ask for the answers' log-probabilities. Turn it off for a server that refuses."""
    omit: Annotated[tuple[Omitted, ...], _NAMES] = ()
    """Parameters to leave out: `temperature`, `top_p`, `stop`, `seed` or `n`."""


class Train(Section):
    model: Annotated[str | None, BeforeValidator(full_name)] = None
    """The model to start from (`--model`). This and other unset keys default by what is trained."""
    epochs: int | None = Field(default=None, ge=1)
    """Passes over the data."""
    steps: int | None = Field(default=None, ge=1)
    """Train for this many steps, whatever `epochs` says."""
    learning_rate: float | None = Field(default=None, gt=0)
    """Peak learning rate; it warms up, then falls to zero."""
    batch_size: int | None = Field(default=None, ge=1)
    """Dialogues (`qlora`: summaries; the recipe `head`: sentences) in one step of one worker."""
    held_out: int = Field(default=200, ge=1)
    """The most labelled dialogues to hold out, and the most unlabelled ones."""
    validate_steps: int | None = Field(default=None, ge=1)
    """Steps between measurements on the held-out dialogues. Unset: an epoch."""
    checkpoint_steps: int = Field(default=100, ge=1)
    """Steps between checkpoints."""
    synthetic: int = Field(default=3, ge=0, le=100)
    """For `tagger` and `joint`: synthetic errors for each dialogue in each epoch."""
    recipe: Literal["six_tag", "proxy", "head"] = "six_tag"
    """For `tagger`: `proxy` is Zhou et al.'s binary tagger; `head` adapts the default tagger."""
    start: Literal["shipped", "scratch"] = "shipped"
    """For the recipe `head`: adapt the default tagger, or start from its backbone alone."""
    passages: Texts = ()
    """For `head`: sets such as `squad`, in up to 400 of whose passages errors are planted."""
    corruptor: str = "facebook/bart-base"
    """For `tagger`: the model that fills in noised summaries for the proxy."""
    layers: int = Field(default=6, ge=1)
    """For `tagger`: how many layers, from the top, are trained."""
    tag_weight: float = Field(default=1.0, ge=0)
    """For `joint`: the tag loss's weight beside the LM loss. 0 trains the plain-BART control."""
    tag_position: Literal["reading", "emitting"] = "reading"
    """For `joint`: tag from the state that has seen a token, or that emits it (the paper's)."""
    imitate_tagged: bool = False
    """For `joint`: teach the LM head the tagged summaries, errors and all, as in the paper."""
    modes: Annotated[tuple[Mode, ...], _NAMES] = Field(default=get_args(Mode), min_length=1)
    """For `qlora`: the modes of `summarize` to teach."""
    rule: str | None = None
    """For `probe`: the rule whose labels are learned. Unset: the first run's first."""
    lora_rank: int = Field(default=16, ge=1, le=1024)
    """For `qlora`: the adapters' rank."""
    lora_alpha: float = Field(default=32, gt=0)
    """For `qlora`: the adapters are scaled by this over their rank."""


class Serve(Section):
    host: str = "127.0.0.1"
    """The address to listen on (`--host`). Any but loopback needs a token."""
    port: int = Field(default=8000, ge=0, le=65535)
    """The port (`--port`); 0 takes any free one."""
    token_variable: str = "INSIDE_RAY_TOKEN"
    """The environment variable that holds the bearer token."""
    routes: Annotated[tuple[Route, ...], _NAMES] | None = Field(default=None, min_length=1)
    """`tag`, `check` or `chat`; only their models are loaded. Unset: all, but `chat` needs `api.base_url`."""
    on_flag: Literal["report", "drop", "mark", "stop", "retry"] = "report"
    """What `chat` does with a flagged sentence. All but `report` hold text back until it is checked."""
    exchanges: str | None = None
    """A `.jsonl` file to which `chat` adds each checked answer, with its question and sources."""
    max_bytes: int = Field(default=262_144, ge=100)
    """The largest request body."""
    max_rows: int = Field(default=256, ge=1)
    """The most rows that may be waiting or under way, and so the longest list in one request."""
    timeout: float = Field(default=300, gt=0)
    """Seconds after which a request that is still unanswered gets 503."""


class Review(Section):
    share: float = Field(default=0.1, gt=0, le=1)
    """The share of a run's rows that go into a sheet of `review`."""


class Calibrate(Section):
    budget: float = Field(default=0.1, gt=0, lt=1)
    """The most errors among accepted answers, as a share (`--budget`)."""
    confidence: float = Field(default=0.95, gt=0, lt=1)
    """How surely the budget is kept."""
    f1: bool = False
    """In place of a budget, aim at the best F1 of finding wrong answers (`--f1`)."""
    recall: float | None = Field(default=None, gt=0, le=1)
    """In place of a budget, aim to flag this share of the wrong answers (`--recall`)."""
    flag: float | None = Field(default=None, gt=0, lt=1)
    """In place of a budget, aim to flag this share of all answers (`--flag`)."""
    detector: str | None = None
    """The detector to set a threshold on (`--detector`). Unset: the run's first."""
    rule: str | None = None
    """The rule that says what an error is. Unset: the run's first."""


class Tracking(Section):
    uri: str | None = None
    """MLflow server or database. Unset: `MLFLOW_TRACKING_URI`, else `runs/mlflow.db`."""
    experiment: str = "inside-ray"
    """The MLflow experiment."""
    texts: bool = False
    """Send texts, prompts, the report and the log to a store other than the default one too."""


class Config(Section):
    format_version: int = CONFIG_VERSION
    """Version of the config format."""
    seed: int = Field(default=0, ge=0, lt=2**32)
    """Seed of every random draw."""
    limit: int | None = Field(default=None, ge=1)
    """Take the first rows of each data set (`--limit`)."""
    sample: int | None = Field(default=None, ge=1)
    """Draw this many rows of each data set by the seed, across its tasks and sources (`--sample`)."""
    suite: Literal["inside", "faithfulness"] | None = None
    """A standard comparison, which supplies the data and settings that are unset (`--suite`)."""
    from_run: str | None = None
    """Score this stored run again, without the language model (`--from`)."""
    detectors: Names = Field(default=DEFAULT_DETECTORS, min_length=1)
    """Detectors to score with."""
    rules: Names = Field(default=("contains", "rouge_l", "exact"), min_length=1)
    """Correctness rules; the first ranks the table. `rouge_l` and `exact`, or `final_answer`, are added."""
    plugins: Texts = ()
    """Modules or `.py` files with your own detectors, rules and taggers."""
    thresholds: str | None = None
    """A detector's or tagger's file from `calibrate`. It supplies the model and settings."""
    sentences: bool = False
    """For long answers: samples are long too, and each sentence gets its own scores."""
    sentence_detectors: Names = Field(default=DEFAULT_SENTENCE_DETECTORS, min_length=1)
    """With `sentences`: the detectors for each sentence. `support` asks `tagger.name`."""
    fail_above: float | None = Field(default=None, ge=0, le=1)
    """Exit with 1 if more than this share of rows is flagged or unscored (`--fail-above`)."""
    executor: Literal["auto", "ray", "local"] = "auto"
    """`local` works without Ray; `auto` does so for a small job on one machine."""
    workers: int | None = Field(default=None, ge=1)
    """Model replicas. Unset: one for each GPU or, without GPUs, for each node; one for training."""
    max_workers: int | None = Field(default=None, ge=1)
    """Grow to this many replicas while rows wait, on new nodes if the cluster autoscales."""
    batch_size: int | None = Field(default=None, ge=1)
    """Rows that a worker takes, and that are saved, at once. Unset: 256 questions, 64 summaries."""
    data: Data = Data()
    model: Model = Model()
    prompt: Prompt = Prompt()
    sampling: Sampling = Sampling()
    embedding: Embedding = Embedding()
    eigenscore: EigenScore = EigenScore()
    clipping: Clipping = Clipping()
    scoring: Scoring = Scoring()
    summarize: Summarize = Summarize()
    tagger: Tagging = Tagging()
    api: Api = Api()
    train: Train = Train()
    serve: Serve = Serve()
    review: Review = Review()
    calibrate: Calibrate = Calibrate()
    tracking: Tracking = Tracking()

    @property
    def draw(self) -> Draw | None:
        return Draw(self.sample, self.seed) if self.sample else None

    @property
    def served_routes(self) -> tuple[Route, ...]:
        return self.serve.routes or (get_args(Route) if self.api.base_url else ("tag", "check"))
