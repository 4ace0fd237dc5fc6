format_version: 1
seed: 0
limit: null
sample: null
suite: null
from_run: null
detectors:
- eigenscore
- perplexity
- energy
- ln_entropy
- lexical_similarity
- sequence_nll
- answer_length
- distinct_answers
rules:
- contains
- rouge_l
- exact
plugins:
- amounts.py
thresholds: null
sentences: false
sentence_detectors:
- support
- disagreement
- surprise
- token_entropy
- sentence_length
- position
fail_above: null
executor: local
workers: null
max_workers: null
batch_size: null
data:
  sources:
  - prices.jsonl
  columns:
    id: null
    question: null
    references: null
    answer: null
    correct: null
    samples: null
    sentences: null
    sentence_labels: null
    context: null
    dialogue: null
    summary: null
    reference_summary: null
    faithful: null
    hallucinated: null
  encoding: utf-8-sig
  header_line: null
  sheet: null
  quotes: null
  lists: null
  split: null
  exclude: []
model:
  name: HuggingFaceTB/SmolLM2-360M-Instruct
  reader: null
  revision: null
  dtype: auto
  device: auto
  quantization: none
  gpus: null
  shards: null
  gpu_gb: null
  cpu_gb: null
  trust_remote_code: false
prompt:
  kind: auto
  style: auto
  template: null
  system: null
  examples: null
  stop:
  - '

    '
  template_arguments: {}
  summary_template: null
sampling:
  k: 10
  temperature: 0.5
  top_k: 5
  top_p: 0.99
  max_new_tokens: null
  max_thought_tokens: 2048
  engine: auto
  cache_gb: null
embedding:
  layer: null
  pooling: last
  store: []
eigenscore:
  alpha: 0.001
  form: paper
clipping:
  source: 'off'
  bank: frozen
  size: 3000
  percentile: 0.2
  block: null
  path: null
  calibration_rows: 128
scoring:
  rouge_threshold: 0.5
  similarity_threshold: 0.9
  similarity_model: sentence-transformers/all-MiniLM-L6-v2
  bertscore_model: FacebookAI/roberta-base
  bertscore_layer: 10
  nli_model: cross-encoder/nli-deberta-v3-small
  judge_model: MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli
  probe: null
  resamples: 20
summarize:
  mode: plain
  beams: 4
  candidates: 1
  chooser: null
tagger:
  name: amounts
  prompt: '9'
  use_reference: false
  threshold: null
api:
  base_url: null
  key_variable: null
  timeout: 120.0
  retries: 3
  concurrency: 4
  logprobs: true
  omit: []
train:
  model: null
  epochs: null
  steps: null
  learning_rate: null
  batch_size: null
  held_out: 200
  validate_steps: null
  checkpoint_steps: 100
  synthetic: 3
  recipe: six_tag
  start: shipped
  passages: []
  corruptor: facebook/bart-base
  layers: 6
  tag_weight: 1.0
  tag_position: reading
  imitate_tagged: false
  modes:
  - plain
  - tags
  - explain
  rule: null
  lora_rank: 16
  lora_alpha: 32.0
serve:
  host: 127.0.0.1
  port: 8000
  token_variable: INSIDE_RAY_TOKEN
  routes: null
  on_flag: report
  exchanges: null
  max_bytes: 262144
  max_rows: 256
  timeout: 300.0
review:
  share: 0.1
calibrate:
  budget: 0.1
  confidence: 0.95
  f1: false
  recall: null
  flag: null
  detector: null
  rule: null
tracking:
  uri: none://
  experiment: inside-ray
  texts: false
