// What every MPI baseline needs: its share of the input, an exchange of bytes, and its part file.
#include <mpi.h>

#include <filesystem>
#include <fstream>
#include <numeric>
#include <string>
#include <string_view>
#include <vector>

struct World {
  int rank, size;
  std::filesystem::path input, output;

  World(int argc, char** argv) : input(argv[1]), output(argv[2]) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
  }
  ~World() { MPI_Finalize(); }

  // Visits the lines that start in this rank's share of the input's bytes.
  template <class Visit>
  void eachLine(Visit visit) const {
    size_t bytes = std::filesystem::file_size(input);
    size_t at = bytes * rank / size, end = bytes * (rank + 1) / size;
    std::vector<char> buffer(1 << 20);
    std::ifstream file;
    file.rdbuf()->pubsetbuf(buffer.data(), buffer.size());
    file.open(input);
    std::string line;
    if (at > 0) {
      std::getline(file.seekg(at - 1), line);
      at += line.size();
    }
    for (; at < end && std::getline(file, line); at += line.size() + 1) visit(std::string_view(line));
  }

  // Sends messages[r] to rank r, and returns all that was sent here.
  std::string exchange(const std::vector<std::string>& messages) const {
    std::vector<int> sent, got(size), sentAt(size), gotAt(size);
    std::string outgoing;
    for (const auto& message : messages) {
      sent.push_back(message.size());
      outgoing += message;
    }
    MPI_Alltoall(sent.data(), 1, MPI_INT, got.data(), 1, MPI_INT, MPI_COMM_WORLD);
    std::exclusive_scan(sent.begin(), sent.end(), sentAt.begin(), 0);
    std::exclusive_scan(got.begin(), got.end(), gotAt.begin(), 0);
    std::string incoming(gotAt.back() + got.back(), 0);
    MPI_Alltoallv(outgoing.data(), sent.data(), sentAt.data(), MPI_CHAR, incoming.data(), got.data(),
                  gotAt.data(), MPI_CHAR, MPI_COMM_WORLD);
    return incoming;
  }

  std::ofstream part() const {
    std::filesystem::create_directories(output);
    return std::ofstream(output / ("part-" + std::to_string(100000 + rank).substr(1)));
  }
};

// Visits the pieces of text between separators, except empty ones.
template <class Visit>
void eachField(std::string_view text, char separator, Visit visit) {
  for (size_t start = 0, end; start < text.size(); start = end + 1) {
    end = std::min(text.find(separator, start), text.size());
    if (end > start) visit(text.substr(start, end - start));
  }
}
