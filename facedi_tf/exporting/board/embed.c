/* Embeds depth frames with no Python, and checks the answers against an export's test vectors.
 *
 *   cc embed.c -L"$LITERT" -lLiteRt -Wl,-rpath,"$LITERT" -o embed    # $LITERT holds libLiteRt.so
 *   ./embed ../model_dynamic.tflite vector_*.bin
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "litert.h"

enum { EMBEDDING_SIZE = 128, INPUTS = 2, MOST_OUTPUTS = 32, LONGEST_SIDE = 4096 };
static const float LEAST_COSINE = 0.99f;

#define REQUIRE(condition) ((condition) ? (void)0 : (fprintf(stderr, "failed: %s\n", #condition), exit(2)))
#define CALL(call) REQUIRE((call) == 0)

typedef struct {
  int32_t size[2];     /* height and width */
  float intrinsics[4]; /* fx, fy, cx and cy */
  float *depth;        /* in mm, row by row */
} Frame;

typedef struct {
  float refusal; /* 0 if the embedding can be used */
  float embedding[EMBEDDING_SIZE];
} Answer;

typedef struct {
  Handle environment, compiled, inputs[INPUTS], outputs[MOST_OUTPUTS];
  Handle depth, intrinsics, refusal, embedding; /* among those */
  size_t signature, output_count;
} Embedder;

static size_t bytes_of(Layout layout) {
  size_t bytes = sizeof(float);
  for (unsigned axis = 0; axis < layout.rank; axis++) bytes *= (size_t)layout.sizes[axis];
  return bytes;
}

static Handle new_buffer(const Embedder *self, Layout layout) {
  Handle buffer;
  TensorType type = {FLOAT32, layout};
  CALL(LiteRtCreateManagedTensorBuffer(self->environment, HOST_MEMORY, &type, bytes_of(layout), &buffer));
  return buffer;
}

static void transfer(Handle buffer, int mode, void *values, size_t bytes) {
  void *address;
  CALL(LiteRtLockTensorBuffer(buffer, &address, mode));
  mode == FOR_WRITING ? memcpy(address, values, bytes) : memcpy(values, address, bytes);
  CALL(LiteRtUnlockTensorBuffer(buffer));
}

/* For frames of one size. */
static Embedder load(const char *path, const int32_t size[2]) {
  Embedder self = {0};
  Handle model, options, signature;
  Layout layouts[MOST_OUTPUTS];
  const char *name;
  CALL(LiteRtCreateEnvironment(0, NULL, &self.environment));
  CALL(LiteRtCreateModelFromFile(self.environment, path, &model));
  CALL(LiteRtCreateOptions(&options));
  CALL(LiteRtSetOptionsHardwareAccelerators(options, ON_CPU));
  CALL(LiteRtCreateCompiledModel(self.environment, model, options, &self.compiled));
  for (;; self.signature++) {
    CALL(LiteRtGetModelSignature(model, self.signature, &signature));
    CALL(LiteRtGetSignatureKey(signature, &name));
    if (strcmp(name, "embed_depth") == 0) break;
  }
  for (size_t index = 0; index < INPUTS; index++) {
    CALL(LiteRtGetSignatureInputName(signature, index, &name));
    bool is_depth = strcmp(name, "depth") == 0;
    if (is_depth) CALL(LiteRtCompiledModelResizeInputTensor(self.compiled, self.signature, index, size, 2));
    CALL(LiteRtGetCompiledModelInputTensorLayout(self.compiled, self.signature, index, layouts));
    *(is_depth ? &self.depth : &self.intrinsics) = self.inputs[index] = new_buffer(&self, *layouts);
  }
  CALL(LiteRtGetNumSignatureOutputs(signature, &self.output_count));
  REQUIRE(self.output_count <= MOST_OUTPUTS);
  CALL(LiteRtGetCompiledModelOutputTensorLayouts(self.compiled, self.signature, self.output_count, layouts, true));
  for (size_t index = 0; index < self.output_count; index++) {
    CALL(LiteRtGetSignatureOutputName(signature, index, &name));
    self.outputs[index] = new_buffer(&self, layouts[index]);
    if (strcmp(name, "refusal") == 0) self.refusal = self.outputs[index];
    if (strcmp(name, "embedding") == 0) self.embedding = self.outputs[index];
  }
  return self;
}

static Answer embed(Embedder *self, Frame *frame) {
  Answer answer;
  transfer(self->depth, FOR_WRITING, frame->depth, sizeof(float) * (size_t)(frame->size[0] * frame->size[1]));
  transfer(self->intrinsics, FOR_WRITING, frame->intrinsics, sizeof frame->intrinsics);
  CALL(LiteRtRunCompiledModel(self->compiled, self->signature, INPUTS, self->inputs, self->output_count, self->outputs));
  transfer(self->refusal, FOR_READING, &answer.refusal, sizeof answer.refusal);
  transfer(self->embedding, FOR_READING, answer.embedding, sizeof answer.embedding);
  return answer;
}

/* A vector is little-endian: a frame's size and intrinsics, its expected answer, and then its depth. */
static Frame read_vector(const char *path, Answer *expected) {
  Frame frame;
  FILE *file = fopen(path, "rb");
  REQUIRE(file && fread(frame.size, sizeof frame.size, 1, file));
  REQUIRE(frame.size[0] > 0 && frame.size[0] <= LONGEST_SIDE && frame.size[1] > 0 && frame.size[1] <= LONGEST_SIDE);
  REQUIRE(fread(frame.intrinsics, sizeof frame.intrinsics, 1, file) && fread(expected, sizeof *expected, 1, file));
  size_t bytes = sizeof(float) * (size_t)(frame.size[0] * frame.size[1]);
  REQUIRE((frame.depth = malloc(bytes)) && fread(frame.depth, bytes, 1, file));
  fclose(file);
  return frame;
}

int main(int count, char **arguments) {
  if (count < 3) return fputs("usage: embed MODEL.tflite VECTOR...\n", stderr), 2;
  Answer expected;
  Frame first = read_vector(arguments[2], &expected);
  Embedder embedder = load(arguments[1], first.size);
  int failures = 0;
  for (int index = 2; index < count; index++) {
    Frame frame = read_vector(arguments[index], &expected);
    REQUIRE(memcmp(frame.size, first.size, sizeof frame.size) == 0);
    Answer answer = embed(&embedder, &frame);
    free(frame.depth);
    float cosine = 0;
    for (int axis = 0; axis < EMBEDDING_SIZE; axis++) cosine += answer.embedding[axis] * expected.embedding[axis];
    bool agrees = answer.refusal == expected.refusal && (answer.refusal != 0 || cosine >= LEAST_COSINE);
    printf("%s: %s (refusal %.0f, cosine %.4f)\n", arguments[index], agrees ? "ok" : "DIFFERS", answer.refusal, cosine);
    failures += !agrees;
  }
  free(first.depth);
  return failures > 0;
}
