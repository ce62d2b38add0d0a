# A gated recurrent unit.
_base_ = ["../ocp_jhmdb.py"]

model = dict(
    cls_head=dict(_delete_=True, type="BaselinePoolingHead", pooling="gru", pooling_options=dict(width=128))
)
