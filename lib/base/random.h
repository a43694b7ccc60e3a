/*
 * Makes random numbers by hashing a seed with a value, such as a request's number. There is no generator state, so no
 * result depends on the order of the work.
 */
#pragma once

#include <stdint.h>

static inline uint64_t rf_mix(uint64_t seed, uint64_t value)
{
	uint64_t bits = seed + (value + 1) * UINT64_C(0x9e3779b97f4a7c15);
	bits = (bits ^ (bits >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
	bits = (bits ^ (bits >> 27)) * UINT64_C(0x94d049bb133111eb);
	return bits ^ (bits >> 31);
}

/* A cheaper hash than rf_mix(), for work that is done on every line of a log. */
static inline uint64_t rf_quick_mix(uint64_t a, uint64_t b)
{
	__extension__ unsigned __int128 product =
		(unsigned __int128)(a ^ UINT64_C(0xa0761d6478bd642f)) * (b ^ UINT64_C(0x9e3779b97f4a7c15));
	return ((uint64_t)product ^ (uint64_t)(product >> 64)) * UINT64_C(0xbf58476d1ce4e5b9);
}

/* Maps random bits evenly to 0 .. bound - 1. */
static inline int64_t rf_below(uint64_t bits, int64_t bound)
{
	return (int64_t)(__extension__(unsigned __int128) bits * (uint64_t)bound >> 64);
}
