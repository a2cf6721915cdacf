"""Launch configurations of training frameworks, mapped to the fields of a training workload."""
