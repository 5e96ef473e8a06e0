"""The lower bound on regret for any finite class. docs/lower-bound.md has the proof.

Model 0 is the *reference*. Δ_i(π) is what a policy loses in one episode of model i, and KL_i(π) is
KL(0 ‖ i) of that episode. x is the mean share of the K episodes that a learner gives each policy
under model 0. For s ≥ 0, b_i is the largest Δ_i(π) - s · Δ_0(π).

    1  the regret on the reference is K · Δ_0(x)                                 program.py
    2  p_i = (Δ_i(x) - s · Δ_0(x)) / b_i                                         reference.py has b
    3  the KL of a whole run is B_i = K · KL_i(x)                                program.py
    4  the regret on model i is at least K · b_i · q(p_i, B_i)                   program.py
    5  the worst regret is at least min over x of the largest of those           program.py
    6  q lies above its tangents, which are linear in x: the *cuts*              program.py
    7  any weights on Δ_0 and the cuts prove a bound, by one backward pass       reference.py

information/history_tree.py gives each policy's value and KL, and makes step 7's backward pass.
choosing.py picks a class's references, and box_points.py a box's. lower.py keeps the best bound.
"""
