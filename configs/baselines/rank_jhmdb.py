# Rank pooling, forward and in reverse.
_base_ = ["../ocp_jhmdb.py"]

model = dict(cls_head=dict(_delete_=True, type="BaselinePoolingHead", pooling="rank"))
