/* Texts with the shapes of secrets. None of them opens anything. */
#pragma once

#define NOISE "q8Zr2LmN4xKp7VwT1sYd6HcJ"
#define CLAIMS "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiJmYWtlIn0."
#define JWT CLAIMS "ZmFrZS1zaWduYXR1cmU"
#define SHA1 "3f786850e387550fdab836ed7e6dc881de23001b"
