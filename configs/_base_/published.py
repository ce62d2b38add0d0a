# The paper as published: three filters of length 8, maxima only, the authors' motion features, and 25 epochs
# of SGD on the filters and the softmax layer, with nothing fitted before them and no branches.
_base_ = ["paper.py"]

data = dict(motion=dict(tracks=dict(length=15), position=False, mirror=False))
model = dict(cls_head=dict(num_filters=3, pad_ends=False, learning=None))
custom_hooks = []
train_cfg = dict(max_epochs=25)
optim_wrapper = dict(paramwise_cfg=None)
