"""A gRPC client for a model on TensorFlow Serving."""

import math
import random
import time
from pathlib import Path
from typing import Any

import grpc
import numpy as np
import tensorflow as tf
from tensorflow_serving.apis import predict_pb2, prediction_service_pb2_grpc

from facedi_tf.bundles.bundle import Bundle
from facedi_tf.bundles.lite import Arrays
from facedi_tf.errors import FacediError, ScanError, ServerError, first_line

_THIS_MACHINE = ("localhost", "127.0.0.1", "[::1]")
_OPTIONS = [
    ("grpc.max_send_message_length", -1),
    ("grpc.enable_http_proxy", 0),
    # By default, the wait to reconnect grows to 2 minutes, and a server's new address is looked up every 30 seconds.
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 500),
    ("grpc.dns_min_time_between_resolutions_ms", 1000),
]
# An overloaded server answers with one of these, the second when its batch queue is full.
_PASSING = (grpc.StatusCode.RESOURCE_EXHAUSTED, grpc.StatusCode.UNAVAILABLE)
_RETRY_SECONDS = (0.05, 0.1, 0.2, 0.4, 0.8, 1.6)
_TOO_LARGE = "larger than max"  # gRPC's words for a message past its limit, which has an overload's status


class _VersionGone(ServerError):
    pass


def predict_request(model_name: str, signature: str, inputs: Arrays) -> Any:
    request = predict_pb2.PredictRequest()
    request.model_spec.name, request.model_spec.signature_name = model_name, signature
    for name, array in inputs.items():
        request.inputs[name].CopyFrom(tf.make_tensor_proto(array))
    return request


class ServedModel:
    def __init__(self, address: str, model_name: str, timeout: float, tls: bool | str | Path | None) -> None:
        self._address, self._model_name, self._timeout = address, model_name, timeout
        self._tls = address.rpartition(":")[0] not in _THIS_MACHINE if tls is None else tls
        self._stub = prediction_service_pb2_grpc.PredictionServiceStub(self._channel())
        self.bundle, self._version = self._latest()

    def __call__(self, signature: str, /, **inputs: np.ndarray) -> Arrays:
        try:
            response = self._predict(signature, inputs, self._version)
        except _VersionGone:
            # By default a server keeps only its highest version. That will do if it gives the same embeddings.
            bundle, version = self._latest()
            if bundle.fingerprint != self.bundle.fingerprint:
                raise ServerError(
                    f"{self._address}: now serves another model ({bundle.fingerprint[:12]}, not "
                    f"{self.bundle.fingerprint[:12]}), whose embeddings cannot be compared; connect again"
                ) from None
            self._version = version
            response = self._predict(signature, inputs, version)
        return {name: tf.make_ndarray(tensor) for name, tensor in response.outputs.items()}

    def _latest(self) -> tuple[Bundle, int]:
        """Later calls ask for this version by number, so no other model can answer them."""
        response = self._predict("manifest", {"unused": np.zeros((), np.float32)}, None)
        bundle = Bundle.parse(tf.make_ndarray(response.outputs["manifest"]).item(), None, self._address)
        return bundle, response.model_spec.version.value

    def _channel(self) -> grpc.Channel:
        if not self._tls:
            return grpc.insecure_channel(self._address, _OPTIONS)
        try:
            authority = None if self._tls is True else Path(self._tls).read_bytes()
        except OSError as error:
            raise FacediError(f"{self._tls}: cannot read the CA certificate ({error.strerror})") from None
        return grpc.secure_channel(self._address, grpc.ssl_channel_credentials(authority), _OPTIONS)

    def _predict(self, signature: str, inputs: Arrays, version: int | None) -> Any:
        request = predict_request(self._model_name, signature, inputs)
        if version is not None:
            request.model_spec.version.value = version
        deadline, pauses = time.monotonic() + self._timeout, iter(_RETRY_SECONDS)
        while True:
            try:
                return self._stub.Predict(request, timeout=deadline - time.monotonic())
            except grpc.RpcError as error:
                failure = self._explained(error, version)
                pause = next(pauses, math.inf) * random.uniform(0.5, 1.5)  # so that clients do not return together
                if (
                    isinstance(failure, ScanError)
                    or error.code() not in _PASSING
                    or time.monotonic() + pause > deadline
                ):
                    raise failure from None
            time.sleep(pause)

    def _explained(self, error: Any, version: int | None) -> FacediError:
        code, details = error.code(), error.details() or ""
        if code == grpc.StatusCode.RESOURCE_EXHAUSTED and _TOO_LARGE in details:
            return ScanError(f"is too large for the server at {self._address}")
        tls = "with TLS; turn it off if the server has none" if self._tls else "without TLS"
        causes = {
            grpc.StatusCode.RESOURCE_EXHAUSTED: f"the server is overloaded ({first_line(details)})",
            grpc.StatusCode.UNAVAILABLE: f"cannot reach the server, or it is overloaded (tried {tls})",
            grpc.StatusCode.DEADLINE_EXCEEDED: f"the server gave no answer within {self._timeout:g} s",
            grpc.StatusCode.NOT_FOUND: f"the server has no model named {self._model_name!r}",
        }
        cause = causes.get(code, f"the server refused the request; is the model from export.py? ({details})")
        is_gone = code == grpc.StatusCode.NOT_FOUND and version is not None
        return (_VersionGone if is_gone else ServerError)(f"{self._address}: {cause}")
