# The mean of the frames.
_base_ = ["../ocp_jhmdb.py"]

model = dict(cls_head=dict(_delete_=True, type="BaselinePoolingHead", pooling="average"))
