def serves(a, op):
    return False


def designed_curves(*a):
    return ()
