"""The tuned constants of the search and its default method. Run benchmarks/ after any change.

The methods that follow a paper keep their own in their files.
"""

# An edit's size: (changed + BRIEF_SHARE) ** CHANGED_POWER * distance * a factor for its segments.
BRIEF_SHARE = 0.04  # once an edit is this brief, a few samples more cost little
CHANGED_POWER = 1.31
REWRITE_COST, REWRITE_POWER = 2, 3  # the extra charge for changing most of the window
FREE_SEGMENTS, SEGMENTS_POWER = 3, 0.25

# Plausibility.
REAL_SHARE = 0.99  # of real windows pass each check
MARGIN, COMFORTABLE_SHARE = 0.93, 0.975  # comfortable is this part of what this share stay within
USUAL_QUANTILE = 0.7  # of real windows' peaks: the unit in which a channel's strangeness is told
SENSOR_NOISE = 0.02  # in standard deviations: no limit on a distance is tighter
HOMEWARD = 0.25  # of an edit's length must lead back towards real data, where it starts far out
COURSE_SLACK = 1.05  # the course is one number for the whole window, which any edit moves a little
STRAIN_STEP, STRAIN_POWER = 0.1, 1.5  # the handicap on an edit's size outside the margin
MOST_COURSE_POWER = 2.5

# Reaching the goal.
SAFE_LOG_ODDS = 0.05  # 51.2% against 48.8%
SAFE_SPREADS = 0.01  # inside a band, in standard deviations of the model's output
FEWEST_BAND_DONORS = 16

# Clearing the alarm.
LEAST_SURE = 0.1  # the model may be less sure of this share of the real windows on target
FIRM, FIRM_SPREADS = 0.9, 0.15  # but a confidence, or a depth inside a band, this high is enough
CLEAR_DISTANCE_POWER = 0.5  # in the size: a real stretch is better than a longer, fainter blend
CLEAR_STRAIN_STEP, CLEAR_SHAPE_MARGIN, CLEAR_SHAPE_STRAIN = 0.3, 0.8, 8  # it shuns the limits
SHRINKAGES = 2.0, 0.3, 0.05  # added to the correlations of the traits, in turn
CAP = 0.5  # the quantile of the target's windows beyond which a trait earns nothing
STRAYS = 0.1  # of two verdicts' windows may lie beyond the border between them
DEPTH = 0.16  # of the way from that border to the target's median
USUAL_SPREADS = 3.0  # a trait's usual range is at least this wide to each side
EXCESS_LEFT, SLIGHT_EXCESS = 0.7, 1.0  # of what lay outside those ranges may stay, or this much
SHORTEST_WAY = 0.5  # progress in a test that the window nearly passes is measured in this
SETTLE_FOR = 0.05  # this much less progress than the firmest edit's, where nothing clears the alarm
SUBSTITUTE_DISTANCE = 1.3  # times the answer's, up to which another channel serves as well

# Paring.
STEP_ROWS = 48  # in one call to the model
SURVEYED_DONORS, SHARED_DONORS, OWN_DONORS = 12, 24, 24  # tried in a round
GUIDE_CREDIT, SURPLUS_CREDIT = 2.0, 1.0  # the powers by which a surplus offsets size
DEFICIT_COST, UNSOLVED_DEFICIT_COST = 3.0, 30.0
FIRST_REACH, LAST_REACH = 0.25, 0.05  # of a patch
WORTHWHILE = 0.15  # of the reach: the least gain in log size at which it is kept
VARIED_PATCHES = 8  # alone, in one round
MOST_STEPS, MOST_JOINED = 6, 10
GUESSED_FROM = 192  # real windows on target, against which the course of a step is weighed
STUCK = 0.15  # in log size: a proven edit this far behind one that falls short is pared too
LARGE_SHARE, ESCAPE_ROUNDS = 0.3, 7  # an answer above this share may be a dead end
FEW_SEGMENTS = 6
PARED_TAPER = 0.1
MARGIN_ROWS, MARGIN_ROUNDS = 64, 3  # for the smallest edit, when it is shown beside the answer
SPECTRAL_SIZE = 0.5

# The archive and the gate.
KEPT_SMALLEST, KEPT_FRONT = 5, 32
GATE_ROWS = 150  # of the budget are held back for the gate
MOST_FINALISTS, MOST_CLEARING = 44, 20
NUDGE = 0.01  # standard deviations by which an edit may be off and still work
FRONT_SIZE = 8
WIDEST_ALTERNATIVE = 8  # times the answer's size
ALIKE = 0.03  # in log share, log distance and confidence: a reader could not tell two apart
BLIND_SPOT_SIZE = 0.5  # of the answer's; a near miss of the limits says nothing about the model

# Hill climbing.
ROUND_ROWS = 150  # in one call to the model
CHILDREN_PER_ROW = 1.9
LEAST_PASSING = 0.7  # the share of children that are expected to be plausible
PATIENCE, STALLED = 4, 0.98  # the search ends where these rounds leave this much of the size
POPULATION = 100  # kept for each aim
FIRST_ELITE, LAST_ELITE = 30, 5  # how many of the best may be parents, as the rounds go by
ELITE_BIAS = 1.5
BEST_PARENT_EVERY = 5
LARGEST_CHILD = 1.05  # times the best edit's size; larger children are not worth a query
RESCALE_PROGRESS = 0.6, 1.6  # the range of a parent's progress by which children are rescaled
OTHER_AIM_SHARE = 0.12  # of the rounds
# Falling short must cost more than the size that it saves, or near-empty edits would lead.
OVERSHOOT_CREDIT, SHORTFALL_COST, UNSOLVED_SHORTFALL_COST = 0.6, 3.5, 10
IMPLAUSIBLE_COST = 2
NO_PROGRESS = 0.02

# Graft.
COARSE_ROUNDS = 3
FIRST_SHARE = 0.4  # of the samples, for the first coarse grafts
MANY_WORK, SHRINK_IF_MANY = 0.1, 0.35  # the share that worked, and the factor on the next grafts
SOME_WORK, SHRINK_IF_SOME = 0.01, 0.6
IDLE_CHANNEL_WEIGHT = 0.3  # of the mean effect, for a channel that showed none
STRONGEST = 1.25  # a little past the donor often saves samples, and the checks still apply
SLOW_BAND = 0.2  # of the Nyquist frequency
TAPERS = 0.05, 0.1, 0.2, 0.4, 0.8
BAND_ODDS = 0.5, 0.3, 0.1, 0.1
RELEVELLED = 0.3  # of new patches may leave the donor's own level
END_BIAS = 0.15  # both ends get more than their share: many models read the last steps most
NEAR_DONOR_BIAS = 1.3
SPARE_SLOTS = 4  # patches beyond one for each bundle of channels
CROSSED, CROSSED_PATCHES = 0.3, 0.4  # of children take this share of a second parent's patches
EXTRA_MOVES, EXTRA_MOVES_PER_PATCH = 0.3, 0.03
SHARED_MOVE = 0.25  # of children have one move applied to all their patches
MOVE_ODDS = {
    "trim": 5.0,
    "slide": 1.5,
    "weaken": 2.0,
    "swap_donor": 3.0,
    "jog": 2.0,
    "restyle": 2.0,
    "drop": 1.0,
    "spread": 1.0,
    "sprout": 0.7,
    "split": 0.5,
    "patch_over": 1.5,
}
