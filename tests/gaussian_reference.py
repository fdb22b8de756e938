"""The Gaussian mechanism's privacy curve by numerical integration, independent of the library."""

import math

from scipy import integrate, optimize


def compute_delta(mu, epsilon):
    """E[max(0, 1 − exp(ε − L))] for the privacy loss L = μ²/2 + μZ, with Z standard normal."""

    def compute_integrand(z):
        density = math.exp(-z * z / 2) / math.sqrt(2 * math.pi)
        return -math.expm1(epsilon - mu * mu / 2 - mu * z) * density

    start = epsilon / mu - mu / 2
    return integrate.quad(compute_integrand, start, max(start, 0) + 12, epsabs=1e-14)[0]


def compute_mu(epsilon, delta=1e-5):
    return optimize.brentq(lambda mu: compute_delta(mu, epsilon) - delta, 1e-3, 20)


def compute_epsilon(mu, delta=1e-5):
    return optimize.brentq(lambda epsilon: compute_delta(mu, epsilon) - delta, 0, 200)
