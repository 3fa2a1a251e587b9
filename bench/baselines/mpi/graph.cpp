// Breadth-first search, a level a round. Each rank keeps its nodes in memory; ids are 0 to N-1.
#include "world.hpp"

struct Node {
  int id, distance;  // The distance is -1 until the node is reached.
  std::string edges;
};

int main(int argc, char** argv) {
  World world(argc, argv);
  std::vector<Node> nodes;
  world.eachLine([&](auto line) {
    size_t start = line.find('\t') + 1;
    std::string edges(line.substr(start, line.find('|') - start));
    nodes.push_back({std::atoi(line.data()), line.ends_with("GRAY") ? 0 : -1, std::move(edges)});
  });
  int count = nodes.size();
  MPI_Allreduce(MPI_IN_PLACE, &count, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);

  for (int level = 0, gray = 1; gray > 0; ++level) {
    std::vector<unsigned char> visited(count);
    for (const Node& node : nodes)
      if (node.distance == level)
        eachField(node.edges, ',', [&](auto id) { visited[std::atoi(id.data())] = 1; });
    MPI_Allreduce(MPI_IN_PLACE, visited.data(), count, MPI_UNSIGNED_CHAR, MPI_BOR, MPI_COMM_WORLD);
    gray = 0;
    for (Node& node : nodes) {
      if (node.distance >= 0 || !visited[node.id]) continue;
      node.distance = level + 1;
      ++gray;
    }
    MPI_Allreduce(MPI_IN_PLACE, &gray, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  }

  auto part = world.part();
  for (const Node& node : nodes)
    part << node.id << '\t' << node.edges << '|'
         << (node.distance < 0 ? "Integer.MAX_VALUE|WHITE" : std::to_string(node.distance) + "|BLACK") << '\n';
}
