/*
 * Implements disjoint sets of numbers (union-find). `parents` starts with each number as its own parent, and a set is
 * identified by its smallest member.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

static inline uint32_t rf_set_of(uint32_t *parents, uint32_t member)
{
	while (parents[member] != member)
		member = parents[member] = parents[parents[member]];
	return member;
}

/* False if the two were in one set already. */
static inline bool rf_join_sets(uint32_t *parents, uint32_t a, uint32_t b)
{
	a = rf_set_of(parents, a);
	b = rf_set_of(parents, b);
	parents[a > b ? a : b] = a < b ? a : b;
	return a != b;
}
