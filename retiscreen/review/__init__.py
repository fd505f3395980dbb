"""From scored photographs to a worklist: patients.csv, and review.html for graders."""
