"""A stand-in for tensorflow_model_server on loopback. It is for tests and benchmarks only."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import grpc
import tensorflow as tf
from tensorflow_serving.apis import predict_pb2, prediction_service_pb2_grpc


class Service(prediction_service_pb2_grpc.PredictionServiceServicer):
    def __init__(self, folder):
        self.model, self.version, self.delay = tf.saved_model.load(str(folder)), 1, 0
        self.refusals = []  # the statuses of its next answers
        self.manifest = None  # in place of the model's own

    def Predict(self, request, context):
        time.sleep(self.delay)
        if self.refusals:
            context.abort(self.refusals.pop(), "Server Threadpool Exhausted")
        if request.model_spec.name != "facedi" or request.model_spec.version.value not in (0, self.version):
            context.abort(grpc.StatusCode.NOT_FOUND, "Servable not found for request")
        inputs = {name: tf.make_ndarray(tensor) for name, tensor in request.inputs.items()}
        response = predict_pb2.PredictResponse()
        response.model_spec.version.value = self.version
        for name, value in self.model.signatures[request.model_spec.signature_name](**inputs).items():
            response.outputs[name].CopyFrom(tf.make_tensor_proto(value))
        if self.manifest and "manifest" in response.outputs:
            response.outputs["manifest"].CopyFrom(tf.make_tensor_proto(self.manifest))
        return response


@contextmanager
def serve(service, credentials=None, largest_message=-1, address="127.0.0.1:0"):
    server = grpc.server(ThreadPoolExecutor(2), options=[("grpc.max_receive_message_length", largest_message)])
    prediction_service_pb2_grpc.add_PredictionServiceServicer_to_server(service, server)
    port = server.add_secure_port(address, credentials) if credentials else server.add_insecure_port(address)
    server.start()
    try:
        yield f"127.0.0.1:{port}"
    finally:
        server.stop(0).wait()
