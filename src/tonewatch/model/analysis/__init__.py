"""What a posterior says: movement, changes, checks and anomalies."""
