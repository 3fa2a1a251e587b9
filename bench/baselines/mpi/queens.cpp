// Counts the solutions of N-Queens. Boards of five queens are dealt to the ranks and searched depth first.
#include "world.hpp"

constexpr int kDealt = 5;
int size, rows[32];
long boards;

bool isSafe(int placed, int row) {
  for (int gap = 1; gap <= placed; ++gap) {
    int other = rows[placed - gap];
    if (other == row || other == row - gap || other == row + gap) return false;
  }
  return true;
}

long search(const World& world, int placed) {
  if (placed == kDealt && boards++ % world.size != world.rank) return 0;
  if (placed == size) return 1;
  long solutions = 0;
  for (int row = 1; row <= size; ++row) {
    if (!isSafe(placed, row)) continue;
    rows[placed] = row;
    solutions += search(world, placed + 1);
  }
  return solutions;
}

int main(int argc, char** argv) {
  World world(argc, argv);
  size = std::atoi(argv[3]);
  long solutions = search(world, 0), total;
  MPI_Reduce(&solutions, &total, 1, MPI_LONG, MPI_SUM, 0, MPI_COMM_WORLD);
  if (world.rank == 0) world.part() << "solutions\t" << total << '\n';
}
