"""The loop. Read decide.py, then run.py; the other files are the steps' effects.

journal --fold--> state --decide--> step --perform--> journal
"""
