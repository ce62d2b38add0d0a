_base_ = ["_base_/paper.py"]

data = dict(layout="hmdb51", root="data/jhmdb", split=1, motion=dict(mirror=True, keep_trajectories=True))
