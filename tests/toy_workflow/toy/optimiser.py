def step(rate):
    return rate * 2
