// Sample sort of lines, whose keys come first and have one length.
#include <algorithm>

#include "world.hpp"

std::vector<std::string_view> sortedLines(std::string_view text) {
  std::vector<std::string_view> lines;
  eachField(text, '\n', [&](auto line) { lines.push_back(line); });
  std::sort(lines.begin(), lines.end());
  return lines;
}

int main(int argc, char** argv) {
  World world(argc, argv);
  std::string share, sample;
  size_t seen = 0;
  world.eachLine([&](auto line) {
    share.append(line) += '\n';
    if (seen++ % 1000 == 0) sample.append(line) += '\n';
  });

  std::string samples = world.exchange(std::vector(world.size, sample));
  std::vector<std::string_view> order = sortedLines(samples), cuts;
  for (int rank = 1; rank < world.size; ++rank) cuts.push_back(order[order.size() * rank / world.size]);

  std::vector<std::string> messages(world.size);
  eachField(share, '\n', [&](auto line) {
    messages[std::upper_bound(cuts.begin(), cuts.end(), line) - cuts.begin()].append(line) += '\n';
  });
  share = world.exchange(messages);
  auto part = world.part();
  for (auto line : sortedLines(share)) part << line << '\n';
}
