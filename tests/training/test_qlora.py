from random import Random

import bitsandbytes
import pytest
import torch
from bitsandbytes.functional import has_avx512bf16
from transformers import AutoModelForCausalLM

from inside_ray.models.loading import load
from inside_ray.records import Span, Tag, TextRow
from inside_ray.summarisers.modes import read_output
from inside_ray.training import qlora
from inside_ray.training.completions import MASKED, Completions, items_of
from inside_ray.training.examples import cases_of
from tests.tiny import DIALOGUES, saved, settings, summariser_of, tokenizer, varied_model

ROW = TextRow(source="Ann: I have a cat", text="Bob has\na cat.", spans=(Span(0, 3, Tag.W),), faulty=True)


def test_an_example_is_learned_in_4_bits_and_the_saved_adapter_writes_it(training, tmp_path):
    short = {"prompt__summary_template": "{dialogue}"}
    values = {"train__steps": 70, "train__learning_rate": 5e-3, "train__modes": "tags", "train__validate_steps": 99}
    run = training("qlora", cases_of([ROW]), finished=True, **values, **short)
    base = run.model.get_base_model()
    layer = base.model.layers[0].mlp.up_proj.base_layer
    assert isinstance(layer, bitsandbytes.nn.Linear4bit)
    assert layer.weight.quant_state.quant_type == "nf4"
    assert layer.weight.numel() * 2 == layer.in_features * layer.out_features
    assert base.is_activation_checkpointing
    assert run.loop.history[-1]["held_out_loss"] < run.loop.history[0]["held_out_loss_before"] / 10
    run.save(tmp_path)
    config = settings(model__name=str(tmp_path), model__quantization="nf4", summarize__mode="tags", **short)
    ((one,),) = summariser_of(config).write([ROW.source])
    assert one.output.startswith("Bob/W has/O a/O cat/O. [EOS]")
    assert one.summary == "Bob has a cat."
    with torch.no_grad():
        ids = torch.tensor([[0, 11, 12, 13]])
        torch.testing.assert_close(
            load(AutoModelForCausalLM, config.model)[0](ids).logits, run.model.eval()(ids).logits
        )


def test_an_adapter_on_unquantised_weights_gives_what_transformers_own_loading_gives(training, tmp_path):
    training("qlora", cases_of([ROW]), finished=True, train__steps=2).save(tmp_path)
    ours, _ = load(AutoModelForCausalLM, settings(model__name=str(tmp_path)).model)
    with torch.no_grad():
        ids = torch.tensor([[0, 11, 12, 13]])
        torch.testing.assert_close(
            ours(ids).logits, AutoModelForCausalLM.from_pretrained(tmp_path)(ids).logits, atol=1e-3, rtol=0
        )


def test_the_loss_is_transformers_own_on_the_completion_alone_without_an_unknown_m(training):
    run = training("qlora", cases_of([ROW]), train__modes="tags")
    (taught,) = run.next_batch()
    masked = [token for token, label in zip(taught.completion, taught.labels, strict=True) if label == MASKED]
    assert tokenizer().decode(masked).endswith("O")
    assert taught.labels[-2:] == [MASKED, 2]
    ids, labels = [*taught.prompt, *taught.completion], [MASKED] * len(taught.prompt) + taught.labels
    expected = run.model(input_ids=torch.tensor([ids]), labels=torch.tensor([labels])).loss.item()
    assert run.advance()["loss"] == pytest.approx(expected, rel=1e-4)


def gradients_of(run):
    return torch.cat([weight.grad.flatten() for weight in run.model.parameters() if weight.requires_grad])


def test_a_step_takes_its_sequences_together_and_has_the_gradients_of_one_at_a_time(training, monkeypatch):
    def step():
        run, shapes = training("qlora", cases_of(DIALOGUES[:4]), train__batch_size=4), []
        run.model.get_input_embeddings().register_forward_hook(lambda _, ids, __: shapes.append(ids[0].shape))
        return run.backward(), gradients_of(run), [rows for rows, _ in shapes]

    monkeypatch.setitem(qlora.MOST_PADDING, "cpu", qlora.MOST_PADDING["cuda"])
    loss, gradients, rows = step()
    monkeypatch.setattr(qlora, "PASS_TOKENS", 1)
    plain_loss, plain_gradients, plain_rows = step()
    assert (rows, plain_rows) == ([4], [1] * 4)
    assert loss == pytest.approx(plain_loss, rel=1e-5)
    torch.testing.assert_close(gradients, plain_gradients, atol=1e-5, rtol=1e-3)


@pytest.mark.parametrize(("dtype", "scale"), [("bfloat16", 1), ("float16", 2.0**10), ("float16", 2.0**24)])
def test_attention_and_logits_are_in_16_bits_and_an_overflow_is_mended(training, tmp_path, monkeypatch, dtype, scale):
    monkeypatch.setattr(qlora, "FLOAT16_SCALE", scale)
    calm = saved(varied_model("llama", initializer_range=0.05), tmp_path)  # large weights magnify each rounding
    exact, run = (training("qlora", cases_of([ROW]), train__model=calm, model__dtype=own) for own in ("float32", dtype))
    base, seen = run.model.get_base_model(), set()
    base.model.layers[0].self_attn.o_proj.register_forward_pre_hook(lambda _, attended: seen.add(attended[0].dtype))
    base.lm_head.register_forward_hook(lambda _, __, logits: seen.add(logits.dtype))
    assert run.backward() == pytest.approx(exact.backward(), rel=0.02)
    assert seen == {getattr(torch, dtype)}
    assert (gradients_of(run) - gradients_of(exact)).norm() < 0.05 * gradients_of(exact).norm()


@pytest.mark.parametrize("mode", ["plain", "tags", "explain"])
def test_what_is_taught_in_a_mode_is_read_back_as_it_was_meant(mode):
    teach = Completions(settings().prompt, [mode], tokenizer())
    for case, example in items_of(cases_of(DIALOGUES)):
        text = tokenizer().decode(teach.draw((case, example), Random(0)).completion[:-1])
        one = read_output(mode, text, False)
        if mode == "plain":
            assert one.summary == case.reference
        else:
            assert (one.summary, one.own_tags[:-1], one.well_formed) == (example.text, example.tags, True)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_a_4_bit_model_gives_the_same_logits_on_a_cpu_with_bfloat16_instructions(llama_folder, monkeypatch, dtype):
    if dtype == "bfloat16" and not has_avx512bf16():
        pytest.skip("only such a CPU has the kernel for repacked weights")
    config = settings(model__name=llama_folder, model__quantization="nf4", model__dtype=dtype, model__device="cpu")

    def logits(instructions):
        monkeypatch.setattr("bitsandbytes.nn.modules.has_avx512bf16", lambda: instructions)
        model, _ = load(AutoModelForCausalLM, config.model)
        with torch.no_grad():
            return model(torch.tensor([[5, 6, 7]])).logits

    torch.testing.assert_close(logits(True), logits(False), rtol=0, atol=0 if dtype == "float32" else 0.1)
