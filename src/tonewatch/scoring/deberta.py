"""DeBERTa-v3's classifier, computed without the work that short texts do not need.

The answers are the library's own, up to rounding. The library projects all 512 relative positions in every layer of
every batch and multiplies every token with each. Here they are projected once, only those within reach are used,
padding skips the linear layers, and the last layer finishes only the token that is classified.
"""

from typing import Any, NamedTuple

from torch import Tensor, cat, nn
from torch.nn.functional import pad

from tonewatch.scoring.linear import ROW_MULTIPLE, linear


def supports(config: Any) -> bool:
    return bool(
        config.model_type == "deberta-v2"
        and getattr(config, "relative_attention", False)
        and getattr(config, "share_att_key", False)
        and getattr(config, "position_buckets", 0) > 0
        and set(config.pos_att_type or ()) == {"c2p", "p2c"}
        and not getattr(config, "conv_kernel_size", 0)
        and config.hidden_act == "gelu"
    )


def _joined(*layers: nn.Linear, gelu: bool = False) -> nn.Module:
    """One fast layer whose output is the outputs of `layers`, side by side."""
    return linear(cat([layer.weight for layer in layers]), cat([layer.bias for layer in layers]), gelu=gelu)


class Layout(NamedTuple):
    """How a batch's real tokens, which lie end to end, make up its texts."""

    slots: Tensor  # (texts, length): the row of each token
    reach: slice  # the relative positions that occur
    offsets: Tensor  # (length, length): the relative position of each pair of tokens, within `reach`
    padding: Tensor  # (texts, 1, length): 0 for a token, and minus infinity for padding


class Layer(nn.Module):
    def __init__(self, layer: Any, positions: Tensor) -> None:
        super().__init__()
        attention = layer.attention.self
        self.heads = attention.num_attention_heads
        # Each score is a sum of three products: content with content, and each with the other's position.
        self.scale = (3 * attention.attention_head_size) ** -0.5
        self.position_keys = self._by_head(attention.key_proj(positions))
        self.position_queries = self._by_head(attention.query_proj(positions))
        self.project = _joined(attention.query_proj, attention.key_proj, attention.value_proj)
        self.mix = _joined(layer.attention.output.dense)
        self.mix_norm = layer.attention.output.LayerNorm
        self.widen = _joined(layer.intermediate.dense, gelu=True)
        self.narrow = _joined(layer.output.dense)
        self.norm = layer.output.LayerNorm

    def _by_head(self, projected: Tensor) -> Tensor:
        """(heads, positions, head size), already scaled."""
        scaled: Tensor = projected * self.scale
        return scaled.view(len(scaled), self.heads, -1).transpose(0, 1).contiguous()

    def attend(self, hidden: Tensor, layout: Layout) -> Tensor:
        """(texts * length, width), padding included."""
        texts, length = layout.slots.shape
        projected = self.project(hidden).index_select(0, layout.slots.flatten())
        query, key, value = projected.view(texts * length, 3, self.heads, -1).permute(1, 2, 0, 3).contiguous()
        shape = (self.heads, texts, length, -1)
        offsets = layout.offsets.expand(shape)
        to_position = (query @ self.position_keys[:, layout.reach].mT).view(shape).gather(3, offsets)
        from_position = (key @ self.position_queries[:, layout.reach].mT).view(shape).gather(3, offsets.mT)
        bias = to_position.add_(from_position.mT).add_(layout.padding).flatten(0, 1)
        query, key, value = (part.view(self.heads * texts, length, -1) for part in (query, key, value))
        context: Tensor = bias.baddbmm_(query, key.mT, alpha=self.scale).softmax(2) @ value
        return context.view(self.heads, texts * length, -1).transpose(0, 1).flatten(1)

    def finish(self, hidden: Tensor, context: Tensor) -> Tensor:
        hidden = self.mix_norm(self.mix(context).add_(hidden))
        finished: Tensor = self.norm(self.narrow(self.widen(hidden)).add_(hidden))
        return finished


class FastDeberta(nn.Module):
    """Takes the weights of a `DebertaV2ForSequenceClassification`, and right-padded batches."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        config = model.config
        encoder = model.deberta.encoder
        self.embeddings = model.deberta.embeddings
        self.pooler = model.pooler
        self.classifier = model.classifier
        self.head_size = config.hidden_size // config.num_attention_heads
        # Whether texts can lie end to end, with no absolute position or segment of their own.
        self.packable = (
            not config.position_biased_input
            and not config.type_vocab_size
            and self.embeddings.embedding_size == config.hidden_size
            and config.pooler_hidden_act == "gelu"
        )
        positions = encoder.get_rel_embedding()
        self.layers = [Layer(layer, positions) for layer in encoder.layer]
        longest_text = positions.new_empty(1, config.max_position_embeddings, 0)
        relative_positions = encoder.get_rel_pos(longest_text)[0]
        self.offsets = (relative_positions + len(positions) // 2).clamp(0, len(positions) - 1)

    def forward(self, input_ids: Tensor, attention_mask: Tensor, token_type_ids: Tensor | None = None) -> Tensor:
        """The logits."""
        real_tokens = attention_mask.flatten().nonzero()[:, 0]
        real_tokens = pad(real_tokens, (0, -len(real_tokens) % ROW_MULTIPLE))
        hidden = self.embeddings(input_ids, token_type_ids).flatten(0, 1)[real_tokens]
        layout = self._layout(attention_mask, hidden)
        *earlier, last = self.layers
        for layer in earlier:
            context = layer.attend(hidden, layout).index_select(0, real_tokens)
            hidden = layer.finish(hidden, context)
        # Only each text's first token is classified.
        length = input_ids.shape[1]
        context = last.attend(hidden, layout)[::length].contiguous()
        hidden = last.finish(hidden[layout.slots[:, 0]], context)
        logits: Tensor = self.classifier(self.pooler(hidden[:, None]))
        return logits

    def _layout(self, attention_mask: Tensor, hidden: Tensor) -> Layout:
        length = attention_mask.shape[1]
        offsets = self.offsets[:length, :length]
        reach = slice(int(offsets.min()), int(offsets.max()) + 1)
        return Layout(
            slots=(attention_mask.flatten().cumsum(0) - 1).view_as(attention_mask),
            reach=reach,
            offsets=offsets - reach.start,
            padding=attention_mask.to(hidden.dtype).log()[:, None],
        )
