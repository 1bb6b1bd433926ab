#include <string>

int main(int /*argc*/, char** argv) { return std::string(argv[0]).starts_with('/') ? 0 : 1; }
