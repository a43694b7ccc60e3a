/* Follows runs of ids. A walk may skip a few, and parallel workers may send them a little out of order. */
#include "tune/screen/signs.h"

#define LONGEST_STEP 16
#define MOST_BEHIND 64
#define LEAST_RUN_STEPS 100
#define LEAST_WALK_STEPS 200

static void end_run(struct rf_id_walk *walk, const struct rf_id_run *run)
{
	if (run->steps < LEAST_RUN_STEPS)
		return;
	int64_t least = MIN(run->first_id, run->furthest_id);
	walk->least_id = walk->steps ? MIN(walk->least_id, least) : least;
	walk->most_id = MAX(walk->most_id, MAX(run->first_id, run->furthest_id));
	walk->steps += run->steps;
}

static inline void extend_run(struct rf_id_walk *walk, struct rf_id_run *run, int64_t id, int64_t ahead)
{
	if (ahead > LONGEST_STEP || ahead < -MOST_BEHIND) {
		end_run(walk, run);
		*run = (struct rf_id_run){ id, id };
		return;
	}
	/* Behind the furthest, it is a step only while the run has covered more ids than it has taken steps. */
	run->furthest_id = ahead > 0 ? id : run->furthest_id;
	run->steps += run->steps < ABS(run->furthest_id - run->first_id);
}

void rf_id_walk_add(struct rf_id_walk *walk, int64_t id)
{
	extend_run(walk, &walk->up, id, id - walk->up.furthest_id);
	extend_run(walk, &walk->down, id, walk->down.furthest_id - id);
}

bool rf_id_walk_finish(struct rf_id_walk *walk, int64_t requests)
{
	end_run(walk, &walk->up);
	end_run(walk, &walk->down);
	walk->up = walk->down = (struct rf_id_run){ 0 };
	return walk->steps >= LEAST_WALK_STEPS && walk->steps * 4 >= requests;
}
