_base_ = ["ocp_jhmdb.py"]

model = dict(fusion=dict(type="GlobalFisherFusion", cost=100))
