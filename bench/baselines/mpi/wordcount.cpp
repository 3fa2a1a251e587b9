// Word count. COUNTS is std::map, as in the thesis, or std::unordered_map.
#include <map>
#include <unordered_map>

#include "world.hpp"

int main(int argc, char** argv) {
  World world(argc, argv);
  COUNTS<std::string, long> counts, totals;
  std::string key;
  world.eachLine([&](auto line) { eachField(line, ' ', [&](auto word) { ++counts[key.assign(word)]; }); });

  std::vector<std::string> messages(world.size);
  for (const auto& [word, count] : counts)
    messages[std::hash<std::string>{}(word) % world.size] += word + '\t' + std::to_string(count) + '\n';
  eachField(world.exchange(messages), '\n', [&](auto line) {
    size_t tab = line.find('\t');
    totals[key.assign(line.substr(0, tab))] += std::atol(line.data() + tab + 1);
  });

  auto part = world.part();
  for (const auto& [word, total] : totals) part << word << '\t' << total << '\n';
}
