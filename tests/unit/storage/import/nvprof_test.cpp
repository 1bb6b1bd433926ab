#include "import_fixture.h"
#include "storage/sqlite/database.h"

namespace gpuprof::storage {
namespace {

class NvprofImport : public ImportFixture {
 protected:
  // Times start at 1000. Call 211 is cudaLaunchKernel_v7000. A marker's objectId is its pid and
  // tid, and its flags are 2 for a start and 4 for an end.
  NvprofImport() {
    write_input("");
    run(R"(
      CREATE TABLE StringTable (_id_ INTEGER PRIMARY KEY, value);
      INSERT INTO StringTable VALUES (1, '_Z5saxpyPf'), (2, 'step');
      CREATE TABLE CUPTI_ACTIVITY_KIND_RUNTIME (cbid, start, end, processId, threadId, correlationId);
      INSERT INTO CUPTI_ACTIVITY_KIND_RUNTIME VALUES (211, 1100, 1150, 7, 8, 42);
      CREATE TABLE CUPTI_ACTIVITY_KIND_MARKER (flags, timestamp, id, objectId, name, domain);
      INSERT INTO CUPTI_ACTIVITY_KIND_MARKER VALUES
        (2, 1000, 1, x'0700000008000000', 2, 0), (4, 1200, 1, x'0700000008000000', 0, 0);
      CREATE TABLE CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL (start, end, streamId, correlationId, gridX, name);
      INSERT INTO CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL VALUES (2000, 2300, 9, 42, 64, 1);
      CREATE TABLE CUPTI_ACTIVITY_KIND_MEMCPY (start, end, streamId, copyKind, srcKind, dstKind, bytes);
      INSERT INTO CUPTI_ACTIVITY_KIND_MEMCPY VALUES (3000, 3020, 9, 2, 3, 2, 4096);)");
  }

  void run(const std::string& sql) const { Database::open_for_writing(path).execute(sql); }
};

TEST_F(NvprofImport, ReadsKernelsAndCopies) {
  EXPECT_EQ(
      rows("cuda_gpu_trace", {"Start", "Duration", "GrdX", "Bytes", "DstMemKd", "Strm", "Name"}),
      (Lines{"1000,300,64,,,9,saxpy(float*)",
             "2000,20,,4096,Pinned,9,[CUDA memcpy Device-to-Host]"}));
}

TEST_F(NvprofImport, NamesCallsByTheirNumbers) {
  run("INSERT INTO CUPTI_ACTIVITY_KIND_RUNTIME VALUES (99999, 1300, 1310, 7, 8, 43)");
  EXPECT_EQ(rows("cuda_api_trace", {"Start", "Duration", "Name", "Pid", "Tid"}),
            (Lines{"100,50,cudaLaunchKernel,7,8", "300,10,[CUDA call 99999],7,8"}));
}

TEST_F(NvprofImport, TwoMarkersMakeARange) {
  EXPECT_EQ(rows("nvtx_sum", {"Total Time", "Style", "Range"}), Lines{"200,PushPop,:step"});
  EXPECT_EQ(rows("nvtx_kern_sum", {"NVTX Range", "Total Time"}), Lines{":step,300"});
  run("UPDATE CUPTI_ACTIVITY_KIND_MARKER SET objectId = x'0700000009000000' WHERE flags = 4");
  EXPECT_EQ(rows("nvtx_sum", {"Total Time", "Style", "Range"}), Lines{"200,StartEnd,:step"});
}

TEST_F(NvprofImport, AKernelWithoutTimesIsLeftOutAndCounted) {
  run("INSERT INTO CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL VALUES (0, 0, 9, 44, 64, 1)");
  EXPECT_EQ(rows("cuda_gpu_kern_sum", {"Instances", "Total Time"}), Lines{"1,300"});
  EXPECT_THAT(summary(), testing::HasSubstr("1 event"));
}

}  // namespace
}  // namespace gpuprof::storage
