// Adds up the ranges FIRST LAST, one GMP integer at a time.
#include <gmpxx.h>

#include "world.hpp"

int main(int argc, char** argv) {
  World world(argc, argv);
  std::ifstream ranges(world.input);
  mpz_class next, last, total;
  for (int range = 0; ranges >> next >> last; ++range)
    if (range % world.size == world.rank)
      for (; next <= last; ++next) total += next;

  std::vector<std::string> messages(world.size);
  messages[0] = total.get_str() + '\n';
  total = 0;
  eachField(world.exchange(messages), '\n', [&](auto sum) { total += mpz_class(std::string(sum)); });
  if (world.rank == 0) world.part() << "sum\t" << total << '\n';
}
