"""Model-written text in other languages, which the multilingual models learn from.

``CODE.txt`` translates some families of ``shipped/memories``. A block starts with ``English anchor => translation``.
``CODE-answers.txt`` has sentences of chat answers, each after its class.
"""
