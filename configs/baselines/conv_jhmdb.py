# An ordinary temporal convolution over all channels.
_base_ = ["../ocp_jhmdb.py"]

model = dict(
    cls_head=dict(
        _delete_=True, type="BaselinePoolingHead", pooling="conv", pooling_options=dict(width=128, interval=3)
    )
)
