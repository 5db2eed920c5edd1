/* The part of LiteRT's C API that embed.c calls. LiteRT's wheel has the library, but no headers. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef void *Handle;
typedef int Status; /* 0 for success */

enum { ON_CPU = 1, FLOAT32 = 1, HOST_MEMORY = 1, FOR_READING = 0, FOR_WRITING = 1, MOST_AXES = 8 };

typedef struct {
  unsigned rank : 7, has_strides : 1;
  int32_t sizes[MOST_AXES];
  uint32_t strides[MOST_AXES];
} Layout;

typedef struct {
  int element;
  Layout layout;
} TensorType;

Status LiteRtCreateEnvironment(int count, const void *options, Handle *environment);
Status LiteRtCreateModelFromFile(Handle environment, const char *path, Handle *model);
Status LiteRtCreateOptions(Handle *options);
Status LiteRtSetOptionsHardwareAccelerators(Handle options, int accelerators);
Status LiteRtCreateCompiledModel(Handle environment, Handle model, Handle options, Handle *compiled);

Status LiteRtGetModelSignature(Handle model, size_t index, Handle *signature);
Status LiteRtGetSignatureKey(Handle signature, const char **key);
Status LiteRtGetNumSignatureOutputs(Handle signature, size_t *count);
Status LiteRtGetSignatureInputName(Handle signature, size_t index, const char **name);
Status LiteRtGetSignatureOutputName(Handle signature, size_t index, const char **name);

Status LiteRtCompiledModelResizeInputTensor(Handle compiled, size_t signature, size_t input, const int *sizes, size_t rank);
Status LiteRtGetCompiledModelInputTensorLayout(Handle compiled, size_t signature, size_t input, Layout *layout);
Status LiteRtGetCompiledModelOutputTensorLayouts(Handle compiled, size_t signature, size_t count, Layout *layouts, bool update);
Status LiteRtRunCompiledModel(Handle compiled, size_t signature, size_t input_count, Handle *inputs, size_t output_count, Handle *outputs);

Status LiteRtCreateManagedTensorBuffer(Handle environment, int memory, const TensorType *type, size_t bytes, Handle *buffer);
Status LiteRtLockTensorBuffer(Handle buffer, void **address, int mode);
Status LiteRtUnlockTensorBuffer(Handle buffer);
