"""The reader of claims against transformers' own layers."""

import pytest
import torch
from transformers import AutoModelForSequenceClassification

from inside_ray.config.schema import Model
from inside_ray.taggers.frozen_head.claims import Claim, ClaimReader

BLOCKS = [list(range(10, 60)), list(range(70, 75)), list(range(80, 130))]
CLAIMS = [Claim([200, 201, 202], [0]), Claim([210, 211], [0, 2]), Claim([220], [1])]


@pytest.fixture(scope="module")
def reader(nli_folder):
    return ClaimReader(Model(name=nli_folder, device="cpu"), [1, 2])


@torch.no_grad()
def test_a_claim_on_one_block_gets_the_states_of_a_masked_forward_pass(reader, nli_folder):
    """The block has an opening token of its own, and does not see the claim."""
    body = AutoModelForSequenceClassification.from_pretrained(nli_folder).base_model
    ids = torch.tensor([0, *BLOCKS[0], 2, 0, *CLAIMS[0].tokens, 2])
    positions = torch.tensor([*range(52), 0, *range(52, 56)])
    sees = torch.ones(57, 57, dtype=torch.bool)
    sees[:52, 52:], sees[52:, 0] = False, False
    states = body.embeddings(input_ids=ids[None])
    relative = body.encoder.get_rel_pos(states)[:, positions][:, :, positions]
    expected = body.encoder(states, sees[None], output_hidden_states=True, relative_pos=relative).hidden_states
    torch.testing.assert_close(
        reader.states(BLOCKS, CLAIMS)[0], torch.stack(expected[1:], 2)[0, 53:-1], atol=1e-4, rtol=1e-4
    )


@torch.no_grad()
def test_in_the_first_layer_several_blocks_are_a_plain_premise(reader, nli_folder):
    model = AutoModelForSequenceClassification.from_pretrained(nli_folder)
    ids = torch.tensor([[0, *BLOCKS[0], *BLOCKS[2], 2, *CLAIMS[1].tokens, 2]])
    expected = model(ids, output_hidden_states=True).hidden_states[1][0, -3:-1]
    torch.testing.assert_close(reader.states(BLOCKS, CLAIMS)[1][:, 0], expected, atol=1e-4, rtol=1e-4)


def test_no_claim_changes_anothers_states(reader):
    for claim, together in zip(CLAIMS, reader.states(BLOCKS, CLAIMS), strict=True):
        torch.testing.assert_close(reader.states(BLOCKS, [claim])[0], together, atol=1e-4, rtol=1e-4)
