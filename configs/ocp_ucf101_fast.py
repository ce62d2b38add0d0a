_base_ = ["_base_/fast.py"]

data = dict(layout="ucf101", root="data/ucf101", split=1, motion=dict(mirror=True))
