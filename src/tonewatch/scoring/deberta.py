"""DeBERTa-v3's classifier, computed without the work that short texts do not need.

The answers are the library's own, up to rounding. The library projects all 512 relative positions in every layer of
every batch and multiplies every token with each. Here they are projected once, only those within reach are used,
padding skips the linear layers, and the last layer finishes only the token that is classified.
"""

from typing import Any

from torch import Tensor, cat, nn
from torch.nn.functional import pad

from tonewatch.scoring.linear import ROW_MULTIPLE, linear

# A text's mean state after each of these layers says much about its topics.
FEATURE_LAYERS = (1, 4, 7)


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


class Layer(nn.Module):
    def __init__(self, layer: Any, positions: Tensor) -> None:
        super().__init__()
        attention = layer.attention.self
        self.heads, self.scale = attention.num_attention_heads, (3 * attention.attention_head_size) ** -0.5
        self.position_keys, self.position_queries = (
            (projection(positions) * self.scale).unflatten(1, (self.heads, -1)).transpose(0, 1).contiguous()
            for projection in (attention.key_proj, attention.query_proj)
        )
        self.project = _joined(attention.query_proj, attention.key_proj, attention.value_proj)
        self.mix, self.mix_norm = _joined(layer.attention.output.dense), layer.attention.output.LayerNorm
        self.widen, self.narrow = _joined(layer.intermediate.dense, gelu=True), _joined(layer.output.dense)
        self.norm = layer.output.LayerNorm

    def attend(self, hidden: Tensor, slots: Tensor, reach: slice, offsets: Tensor, padding: Tensor) -> Tensor:
        """(texts * length, width), for packed `hidden` whose rows `slots` (texts, length) lays out as texts."""
        texts, length = slots.shape
        projected = self.project(hidden).index_select(0, slots.flatten())
        query, key, value = projected.view(texts * length, 3, self.heads, -1).permute(1, 2, 0, 3).contiguous()
        shape = (self.heads, texts, length, -1)
        offsets = offsets.expand(shape)
        to_position = (query @ self.position_keys[:, reach].mT).view(shape).gather(3, offsets)
        from_position = (key @ self.position_queries[:, reach].mT).view(shape).gather(3, offsets.mT)
        bias = to_position.add_(from_position.mT).add_(padding).flatten(0, 1)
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
        encoder = model.deberta.encoder
        self.embeddings, self.pooler, self.classifier = model.deberta.embeddings, model.pooler, model.classifier
        config = model.config
        self.head_size = config.hidden_size // config.num_attention_heads
        # Whether texts can lie end to end, with no absolute position or segment of their own.
        self.packable = (
            not (
                config.position_biased_input
                or config.type_vocab_size
                or self.embeddings.embedding_size != config.hidden_size
            )
            and config.pooler_hidden_act == "gelu"
        )
        positions = encoder.get_rel_embedding()
        self.layers = [Layer(layer, positions) for layer in encoder.layer]
        longest = positions.new_empty(1, model.config.max_position_embeddings, 0)
        self.offsets = (encoder.get_rel_pos(longest)[0] + len(positions) // 2).clamp(0, len(positions) - 1)

    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor,
        token_type_ids: Tensor | None = None,
        features: list[Tensor] | None = None,
    ) -> Tensor:
        """The logits. The texts' mean states after FEATURE_LAYERS are appended to `features`."""
        length, real = input_ids.shape[1], attention_mask.flatten().nonzero()[:, 0]
        real = pad(real, (0, -len(real) % ROW_MULTIPLE))
        slots = (attention_mask.flatten().cumsum(0) - 1).view_as(attention_mask)
        offsets = self.offsets[:length, :length]
        reach = slice(int(offsets.min()), int(offsets.max()) + 1)
        hidden = self.embeddings(input_ids, token_type_ids).flatten(0, 1)[real]
        layout = slots, reach, offsets - reach.start, attention_mask.to(hidden.dtype).log()[:, None]
        for number, layer in enumerate(self.layers[:-1], 1):
            hidden = layer.finish(hidden, layer.attend(hidden, *layout).index_select(0, real))
            if features is not None and number in FEATURE_LAYERS:
                features.append(
                    (hidden[slots].float() * attention_mask[..., None]).sum(1) / attention_mask.sum(1, True)
                )
        last = self.layers[-1]
        hidden = last.finish(hidden[slots[:, 0]], last.attend(hidden, *layout)[::length].contiguous())
        logits: Tensor = self.classifier(self.pooler(hidden[:, None]))
        return logits
