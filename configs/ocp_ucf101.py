_base_ = ["_base_/paper.py"]

data = dict(layout="ucf101", root="data/ucf101", split=1, motion=dict(mirror=True))
