_base_ = ["_base_/fast.py"]

data = dict(layout="hmdb51", root="data/hmdb51", split=1, motion=dict(mirror=True))
