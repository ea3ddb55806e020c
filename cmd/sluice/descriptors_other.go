//go:build !unix

package main

import "math"

func spareDescriptors() int { return math.MaxInt32 }
