"""The library: data, features, models and the funnel. It knows no platform."""
