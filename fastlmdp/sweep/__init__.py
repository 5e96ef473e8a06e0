"""Running a sweep, forecasting one, and playing one of its runs again."""
