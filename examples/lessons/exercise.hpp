#pragma once
// Marks the exercise at the end of a lesson.

#include <iostream>
#include <string_view>

/// Runs `check` on the learner's `exercise`, or on the `solution` if the program was given --solution.
/// `check` prints what it finds and returns whether that is right. Returns the program's exit status.
template <class Answer>
int mark(int argc, char** argv, bool (*check)(Answer), Answer exercise, Answer solution) {
  const bool use_solution = argc == 2 && std::string_view(argv[1]) == "--solution";
  if (argc > 1 && !use_solution) {
    std::cerr << "A lesson takes no argument but --solution.\n";
    return 2;
  }
  std::cout << (use_solution ? "\nThe solution\n" : "\nThe exercise\n");
  bool right = false;
  try {
    right = check(use_solution ? solution : exercise);
  } catch (const std::exception& error) {
    std::cout << error.what() << '\n';
  }
  std::cout << (right ? "Correct.\n" : "Not yet. Edit exercise() in the lesson, or run it with --solution.\n");
  return 0;
}
