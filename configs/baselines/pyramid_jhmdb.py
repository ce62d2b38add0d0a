# The maxima of a temporal pyramid's segments.
_base_ = ["../ocp_jhmdb.py"]

model = dict(
    cls_head=dict(
        _delete_=True,
        type="BaselinePoolingHead",
        pooling="pyramid",
        pooling_options=dict(pyramid=(1, 3), reduce="max"),
    )
)
