_base_ = ["ocp_ucf101.py"]

model = dict(fusion=dict(type="GlobalFisherFusion", cost=100))
