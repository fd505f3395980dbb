"""Whether a picture can be graded: is it a retina like those that the model learned from, and can it be seen?"""
