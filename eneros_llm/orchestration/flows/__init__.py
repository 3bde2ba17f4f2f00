"""The flows that users write: pipelines, DAGs and workflows."""
