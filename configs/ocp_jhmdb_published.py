_base_ = ["_base_/published.py"]

data = dict(layout="hmdb51", root="data/jhmdb", split=1, motion=dict(keep_trajectories=True))
