// Uses every part of NVTX once, from C. Exits with 1 if a call returns what it should not.

#include <nvtx3/nvToolsExt.h>
#include <nvtx3/nvToolsExtPayload.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void expect(int found, int wanted) {
  if (found != wanted) exit(1);
}

static nvtxEventAttributes_t named(const char* name) {
  const nvtxEventAttributes_t attributes = {.version = NVTX_VERSION,
                                            .size = sizeof attributes,
                                            .messageType = NVTX_MESSAGE_TYPE_ASCII,
                                            .message.ascii = name};
  return attributes;
}

static void* end_elsewhere(void* range) {
  pthread_setname_np(pthread_self(), "closer");
  nvtxRangeEnd(*(nvtxRangeId_t*)range);
  return NULL;
}

static void nesting(void) {
  nvtxDomainHandle_t domain = nvtxDomainCreateW(L"wide dömain");
  nvtxEventAttributes_t attributes = named(NULL);
  attributes.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
  attributes.message.registered = nvtxDomainRegisterStringA(domain, "registered");
  attributes.category = 4;
  attributes.colorType = NVTX_COLOR_ARGB;
  attributes.color = 0xFF00FF00;
  nvtxDomainNameCategoryA(domain, 4, "fourth");

  expect(nvtxRangePushA("outer"), 0);
  expect(nvtxRangePushW(L"wide \U0001F680"), 1);
  expect(nvtxDomainRangePushEx(domain, &attributes), 0);
  expect(nvtxRangePop(), 1);
  expect(nvtxDomainRangePop(nvtxDomainCreateA("wide dömain")), 0);
  expect(nvtxRangePop(), 0);
  expect(nvtxRangePop() < 0, 1);

  nvtxRangeId_t range = nvtxRangeStartA("across threads");
  pthread_t thread;
  pthread_create(&thread, NULL, end_elsewhere, &range);
  pthread_join(thread, NULL);
  range = nvtxRangeStartW(L"ended twice");
  nvtxRangeEnd(range);
  nvtxRangeEnd(range);
  nvtxRangeEnd(0xDEADBEEFDEADBEEF);
}

static void mark_with(const char* name, int32_t type, const void* value, size_t size) {
  nvtxEventAttributes_t attributes = named(name);
  attributes.payloadType = type;
  memcpy(&attributes.payload, value, size);
  nvtxMarkEx(&attributes);
}

static void scalar_payloads(void) {
  mark_with("u64", NVTX_PAYLOAD_TYPE_UNSIGNED_INT64, &(uint64_t){UINT64_MAX}, 8);
  mark_with("i64", NVTX_PAYLOAD_TYPE_INT64, &(int64_t){-5}, 8);
  mark_with("f64", NVTX_PAYLOAD_TYPE_DOUBLE, &(double){1.5}, 8);
  mark_with("u32", NVTX_PAYLOAD_TYPE_UNSIGNED_INT32, &(uint32_t){UINT32_MAX}, 4);
  mark_with("i32", NVTX_PAYLOAD_TYPE_INT32, &(int32_t){-7}, 4);
  mark_with("f32", NVTX_PAYLOAD_TYPE_FLOAT, &(float){0.25F}, 4);
}

static void structured_payloads(void) {
  nvtxDomainHandle_t domain = nvtxDomainCreateA("library");
  const nvtxPayloadEnum_t operations[] = {{"Sum", 0, 0}, {"Max", 2, 0}};
  const nvtxPayloadEnumAttr_t operation = {.fieldMask = NVTX_PAYLOAD_ENUM_ATTR_FIELD_ENTRIES |
                                                        NVTX_PAYLOAD_ENUM_ATTR_FIELD_NUM_ENTRIES |
                                                        NVTX_PAYLOAD_ENUM_ATTR_FIELD_SIZE,
                                           .entries = operations,
                                           .numEntries = 2,
                                           .sizeOfEnum = 4};
  const struct {
    int8_t small;
    uint64_t bytes;
    int32_t operation;
    const char* message;
    int16_t shape[3];
    char label[6];
    uint64_t note_offset;
    char note[8];
  } data = {-3, 4096, 2, "from payload", {1, 2, 3}, "a\"b", 8, "offset"};
  const nvtxPayloadSchemaEntry_t entries[] = {
      {.type = NVTX_PAYLOAD_ENTRY_TYPE_INT8, .name = "small"},
      {.type = NVTX_PAYLOAD_ENTRY_TYPE_UINT64, .name = "bytes"},
      {.type = nvtxPayloadEnumRegister(domain, &operation), .name = "operation"},
      {.flags = NVTX_PAYLOAD_ENTRY_FLAG_EVENT_MESSAGE, .type = NVTX_PAYLOAD_ENTRY_TYPE_CSTRING},
      {.flags = NVTX_PAYLOAD_ENTRY_FLAG_ARRAY_FIXED_SIZE,
       .type = NVTX_PAYLOAD_ENTRY_TYPE_INT16,
       .name = "shape",
       .arrayOrUnionDetail = 3},
      {.type = NVTX_PAYLOAD_ENTRY_TYPE_CSTRING, .name = "label", .arrayOrUnionDetail = 6},
      {.flags = NVTX_PAYLOAD_ENTRY_FLAG_OFFSET_FROM_HERE,
       .type = NVTX_PAYLOAD_ENTRY_TYPE_CSTRING,
       .name = "note"}};
  const nvtxPayloadSchemaAttr_t schema = {.fieldMask = NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_TYPE |
                                                       NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_ENTRIES |
                                                       NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_NUM_ENTRIES,
                                          .type = NVTX_PAYLOAD_SCHEMA_TYPE_STATIC,
                                          .entries = entries,
                                          .numEntries = 7};
  const nvtxPayloadData_t payload = {nvtxPayloadSchemaRegister(domain, &schema), sizeof data,
                                     &data};

  nvtxMarkPayload(domain, &payload, 1);
  // As NCCL ends its ranges.
  const nvtxEventAttributes_t attributes = named("replaced");
  nvtxDomainRangePushEx(domain, &attributes);
  expect(nvtxRangePopPayload(domain, &payload, 1), 0);
}

static uint64_t schema_of(nvtxDomainHandle_t domain, const nvtxPayloadSchemaEntry_t* entries,
                          size_t count) {
  const nvtxPayloadSchemaAttr_t schema = {.fieldMask = NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_TYPE |
                                                       NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_ENTRIES |
                                                       NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_NUM_ENTRIES,
                                          .type = NVTX_PAYLOAD_SCHEMA_TYPE_STATIC,
                                          .entries = entries,
                                          .numEntries = count};
  return nvtxPayloadSchemaRegister(domain, &schema);
}

static nvtxEventAttributes_t with_payload(const char* name, const nvtxPayloadData_t* payload) {
  nvtxEventAttributes_t attributes = named(name);
  attributes.payloadType = NVTX_PAYLOAD_TYPE_EXT;
  attributes.reserved0 = 1;
  attributes.payload.ullValue = (uintptr_t)payload;
  return attributes;
}

// As XLA's ranges, each of which names the same long text. It is also the name of one mark.
static void registered_strings(long count, const char* text) {
  enum { kHandle = NVTX_PAYLOAD_ENTRY_TYPE_NVTX_REGISTERED_STRING_HANDLE };
  nvtxDomainHandle_t domain = nvtxDomainCreateA("compiler");
  nvtxStringHandle_t hlo = nvtxDomainRegisterStringA(domain, text);
  struct {
    nvtxStringHandle_t hlo;
    int64_t step;
    nvtxStringHandle_t sources[3];
    nvtxStringHandle_t message;
  } data = {hlo, 0, {nvtxDomainRegisterStringA(domain, "short"), hlo, NULL}, NULL};
  const nvtxPayloadSchemaEntry_t entries[] = {
      {.type = kHandle, .name = "HLO"},
      {.type = NVTX_PAYLOAD_ENTRY_TYPE_INT64, .name = "step"},
      {.flags = NVTX_PAYLOAD_ENTRY_FLAG_ARRAY_FIXED_SIZE,
       .type = kHandle,
       .name = "sources",
       .arrayOrUnionDetail = 3},
      {.flags = NVTX_PAYLOAD_ENTRY_FLAG_EVENT_MESSAGE, .type = kHandle}};
  const nvtxPayloadData_t payload = {schema_of(domain, entries, 4), sizeof data, &data};
  const nvtxEventAttributes_t attributes = with_payload("thunk", &payload);
  for (; data.step < count; ++data.step) {
    nvtxDomainRangePushEx(domain, &attributes);
    nvtxDomainRangePop(domain);
  }
  data.message = hlo;
  nvtxMarkPayload(domain, &payload, 1);
}

static void faulty_payloads(void) {
  nvtxDomainHandle_t domain = nvtxDomainCreateA("library");
  struct {
    int64_t number;
    double real;
    uint64_t handle;
  } data = {7, __builtin_inf(), 0};
  const nvtxPayloadSchemaEntry_t entries[] = {
      {.type = NVTX_PAYLOAD_ENTRY_TYPE_INT64, .name = "$string"},
      {.type = NVTX_PAYLOAD_ENTRY_TYPE_DOUBLE, .name = "real"},
      {.type = NVTX_PAYLOAD_ENTRY_TYPE_NVTX_REGISTERED_STRING_HANDLE, .name = "handle"}};
  const uint64_t schema = schema_of(domain, entries, 3);
  const nvtxPayloadData_t payloads[] = {{schema, sizeof data, &data},
                                        {schema, 12, &data},
                                        {NVTX_PAYLOAD_ENTRY_TYPE_INT64, 12, &data},
                                        {schema, sizeof data, &data}};
  const char* names[] = {"whole", "cut short", "ragged", "never registered"};
  for (size_t i = 0; i < 4; ++i) {
    if (i == 3) data.handle = 123456789;
    const nvtxEventAttributes_t attributes = with_payload(names[i], &payloads[i]);
    nvtxDomainMarkEx(domain, &attributes);
  }
}

static void awkward_names(void) {
  const size_t size = 1 << 20;
  char* huge = calloc(size + 1, 1);
  memset(huge, 'x', size);
  const char* names[] = {"quote\" comma, tab\t",
                         "new\nline\r",
                         "\x1b[31mred\x07",
                         "bad \xff\xfe utf8",
                         "=1+1",
                         "",
                         NULL,
                         huge};
  for (size_t i = 0; i < sizeof names / sizeof *names; ++i) {
    nvtxRangePushA(names[i]);
    nvtxRangePop();
  }
  free(huge);
  nvtxRangePushEx(NULL);
  nvtxRangePop();
  nvtxMarkW(NULL);
  nvtxNameCategoryA(1, NULL);
  nvtxDomainRegisterStringA(nvtxDomainCreateA(NULL), NULL);
}

int main(int argc, char** argv) {
  if (argc == 4 && strcmp(argv[1], "registered") == 0) {
    registered_strings(strtol(argv[2], NULL, 10), argv[3]);
    return 0;
  }
  if (argc == 2 && strcmp(argv[1], "faulty") == 0) {
    faulty_payloads();
    return 0;
  }
  nvtxNameOsThreadA(gettid(), "main thread");
  nesting();
  scalar_payloads();
  structured_payloads();
  awkward_names();
  return 0;
}
