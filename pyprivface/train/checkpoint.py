"""Checkpoints: the model, the optimiser and the history in one safetensors file, replaced atomically.

The tensors are encrypted, as one: a class head has a row for each person, which is as good as a signature.
"""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from nacl.exceptions import CryptoError
from safetensors import SafetensorError, safe_open
from safetensors.torch import load, save

from pyprivface.files import write_atomic
from pyprivface.sealing.home import Keyring
from pyprivface.train.errors import TrainingError

FORMAT = "pyprivface checkpoint 2"
_SEALED = "sealed"


@dataclass(frozen=True)
class Checkpoint:
    path: Path
    settings: dict[str, Any]
    """What the run depends on, by dotted key. A run resumes only with the same."""
    cipher: Keyring

    def save(self, model: torch.nn.Module, optimizer: torch.optim.Optimizer, history: list[dict]) -> None:
        tensors = {f"model/{name}": tensor for name, tensor in model.state_dict().items()}
        for name, parameter in model.named_parameters():
            tensors |= {
                f"{kind}/{name}": tensor for kind, tensor in optimizer.state.get(parameter, {}).items()
            }
        metadata = {"format": FORMAT, "settings": json.dumps(self.settings), "history": json.dumps(history)}
        box = self.cipher.encrypt(
            save({key: t.cpu().contiguous() for key, t in tensors.items()}), _SEALED.encode()
        )
        sealed = {_SEALED: torch.frombuffer(bytearray(box), dtype=torch.uint8)}
        write_atomic(self.path, save(sealed, metadata), mode=0o600)

    def history(self) -> list[dict]:
        """One entry for each time that the run was saved."""
        try:
            with safe_open(self.path, "pt") as file:
                metadata = file.metadata() or {}
        except SafetensorError as error:
            raise TrainingError(f"{self.path} is damaged ({error}). Train into another folder.") from error
        if metadata.get("format") != FORMAT:
            raise TrainingError(
                f"{self.path} is not a checkpoint of this version. Train into another folder."
            )
        before = json.loads(metadata["settings"])
        if changed := sorted(
            key for key in before | self.settings if before.get(key) != self.settings.get(key)
        ):
            raise TrainingError(
                f"{self.path.parent} holds a run that differs in {', '.join(changed)}. "
                "Restore that to resume it, or train into another folder."
            )
        return json.loads(metadata["history"])

    def restore(self, model: torch.nn.Module, optimizer: torch.optim.Optimizer) -> list[dict]:
        """Load the saved state, and return the history."""
        history, weights = self.history(), {}
        parameters = dict(model.named_parameters())
        for key, tensor in self._tensors().items():
            kind, name = key.split("/", 1)
            if kind == "model":
                weights[name] = tensor
            else:  # in the parameter's own memory order, which fused optimisers assume
                parameter = parameters[name]
                place = torch.empty_like(parameter if tensor.ndim else tensor, device=parameter.device)
                optimizer.state[parameter][kind] = place.copy_(tensor)
        model.load_state_dict(weights)
        return history

    def _tensors(self) -> dict[str, torch.Tensor]:
        try:
            box = load(self.path.read_bytes())[_SEALED].numpy().tobytes()
            return load(self.cipher.decrypt(box, _SEALED.encode()))
        except CryptoError, KeyError:
            raise TrainingError(
                f"This key does not open {self.path}, or it is damaged. Give every machine the run's key "
                "with --key. A run begun without it is under pyprivface/ledger.key in that user's "
                "configuration folder."
            ) from None
