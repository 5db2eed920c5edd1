"""A gRPC client for a model on TensorFlow Serving."""

from pathlib import Path
from typing import Any

import grpc
import numpy as np
import tensorflow as tf
from tensorflow_serving.apis import predict_pb2, prediction_service_pb2_grpc

from facedi_tf.bundles import Bundle
from facedi_tf.bundles.lite import Arrays
from facedi_tf.errors import FacediError, ScanError

_THIS_MACHINE = ("localhost", "127.0.0.1", "[::1]")
_OPTIONS = [("grpc.max_send_message_length", -1), ("grpc.enable_http_proxy", 0)]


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
        self._version = 0
        response = self._predict("manifest", {"unused": np.zeros((), np.float32)})
        # Embeddings from different versions cannot be compared, so later calls ask for this one.
        self._version = response.model_spec.version.value
        self.bundle = Bundle.parse(tf.make_ndarray(response.outputs["manifest"]).item(), None, address)

    def __call__(self, signature: str, /, **inputs: np.ndarray) -> Arrays:
        return {name: tf.make_ndarray(tensor) for name, tensor in self._predict(signature, inputs).outputs.items()}

    def _channel(self) -> grpc.Channel:
        if not self._tls:
            return grpc.insecure_channel(self._address, _OPTIONS)
        try:
            authority = None if self._tls is True else Path(self._tls).read_bytes()
        except OSError as error:
            raise FacediError(f"{self._tls}: cannot read the CA certificate ({error.strerror})") from None
        return grpc.secure_channel(self._address, grpc.ssl_channel_credentials(authority), _OPTIONS)

    def _predict(self, signature: str, inputs: Arrays) -> Any:
        request = predict_request(self._model_name, signature, inputs)
        if self._version:
            request.model_spec.version.value = self._version
        try:
            return self._stub.Predict(request, timeout=self._timeout)
        except grpc.RpcError as error:
            if error.code() == grpc.StatusCode.RESOURCE_EXHAUSTED:
                raise ScanError(f"is too large for the server at {self._address}") from None
            raise FacediError(f"{self._address}: {self._explain(error)}") from None

    def _explain(self, error: Any) -> str:
        tls = "with TLS; turn it off if the server has none" if self._tls else "without TLS"
        version = f" at version {self._version}; connect again" if self._version else ""
        causes = {
            grpc.StatusCode.UNAVAILABLE: f"cannot reach the server (tried {tls})",
            grpc.StatusCode.DEADLINE_EXCEEDED: f"the server gave no answer within {self._timeout:g} s",
            grpc.StatusCode.NOT_FOUND: f"the server has no model named {self._model_name!r}{version}",
        }
        return causes.get(
            error.code(), f"the server refused the request; is the model from export.py? ({error.details()})"
        )
