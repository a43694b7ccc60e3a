/*
 * re2_match TEXT...: for each regex on standard input, prints the size of its RE2 program, and 1 or 0 for whether it
 * matches all of each text. The size is -1 if RE2 refuses the regex. Envoy compiles and matches in the same way.
 */
#include <iostream>
#include <re2/re2.h>

int main(int argc, char **argv)
{
	for (std::string line; std::getline(std::cin, line);) {
		const RE2 regex(line, RE2::Quiet);

		std::cout << regex.ProgramSize();
		for (int i = 1; i < argc; i++)
			std::cout << ' ' << RE2::FullMatch(argv[i], regex);
		std::cout << '\n';
	}
}
