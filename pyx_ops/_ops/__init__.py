"""The public functions. Each hands its arguments to a plan, and the plan to a back end."""
