apiVersion: v2
name: router-pod
description: One pod that takes the overlay's values under the names that Apollo's chart gives them
version: 0.0.0
