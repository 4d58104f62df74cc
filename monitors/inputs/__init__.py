"""Reading both tables once into what every test shares: weights, outcomes, groups and days."""
