from inside_ray import tagger


@tagger("amounts")
def amounts(source, words):
    return [int(word) / 100 if word.isdigit() else 0 for word in words]
